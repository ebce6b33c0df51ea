package gather

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestRounds(t *testing.T) {
	type caller struct {
		joinsAt, fetches time.Duration
		leaves           bool
	}
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		callers []caller
		want    string
	}{
		"one alone waits for nobody":      {[]caller{{}}, "0s [0];"},
		"a round waits for all its seats": {[]caller{{}, {joinsAt: ms}, {joinsAt: ms, fetches: 9 * ms}}, "0s [0];1.009s [1 2];"},
		"but not for one that has left":   {[]caller{{}, {joinsAt: ms}, {joinsAt: ms, fetches: 9 * ms, leaves: true}}, "0s [0];1.009s [1];"},
		"a late item goes with the next":  {[]caller{{}, {joinsAt: ms}, {joinsAt: ms, fetches: 70 * ms}}, "0s [0];1.05s [1];2.05s [2];"},
		"an empty round frees its place":  {[]caller{{leaves: true}, {joinsAt: ms}}, "1ms [1];"},
		"so does one whose caller hangs":  {[]caller{{fetches: time.Minute}, {joinsAt: ms}}, "50ms [1];1m0s [0];"},
		"a round has only so many seats":  {[]caller{{}, {joinsAt: ms}, {joinsAt: 2 * ms}, {joinsAt: 3 * ms}}, "0s [0];1s [1 2];2s [3];"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, got := time.Now(), ""
			slots := &Slots[int]{Runs: 1, Size: 2, MaxWait: 50 * ms, Work: func(items []int) {
				got += fmt.Sprintf("%v %v;", time.Since(start), slices.Sorted(slices.Values(items)))
				time.Sleep(time.Second)
			}}
			var callers sync.WaitGroup
			for i, caller := range c.callers {
				callers.Go(func() {
					time.Sleep(caller.joinsAt)
					slot := slots.Join()
					time.Sleep(caller.fetches)
					if caller.leaves {
						slot.Leave()
					} else {
						slot.Bring(i)
					}
				})
			}
			callers.Wait()
			if got != c.want {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
		})
	}
}
