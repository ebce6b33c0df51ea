package gather

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestThoseWhoWaitShareRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		g := &Group[int]{Runs: 1, Size: 4, Work: func(items []int) {
			sizes = append(sizes, len(items))
			time.Sleep(time.Second)
		}}
		var callers sync.WaitGroup
		for i := range 7 {
			callers.Go(func() { g.Do(i) })
		}
		callers.Wait()
		g.Do(7)
		if !slices.Equal(sizes, []int{1, 4, 2, 1}) {
			t.Errorf("the runs had %v items", sizes)
		}
	})
}
