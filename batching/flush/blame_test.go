package flush_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/test/fakestore"
)

func TestABadCommitIsRejectedAlone(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", `{}`)
		w.DB.BeforeSave = poison("bad")
		return func() {
			w.queue(events, "a", "b", "bad", "c", "d")
			w.want(events, 0, "a", "b", "c", "d")
			letters := w.DB.DeadLetters(events.ID)
			equal(w, "dead letters", len(letters), 1)
			equal(w, "its id", letters[0].ID, "bad")
		}
	})
}

func TestThreeBadCommitsInARowStopTheFlushing(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events, mended := w.Create("events", `{}`), time.Now().Add(time.Minute)
		w.DB.BeforeSave = func(state *tablestate.State) error {
			if time.Now().Before(mended) {
				return poison("bad")(state)
			}
			return nil
		}
		return func() {
			w.queue(events, "bad1", "bad2", "bad3", "good")
			w.pass(30 * time.Second)
			w.want(events, 4)
			equal(w, "the error names the first", strings.Contains(w.DB.Table(events.ID).LastError(), "weir reject events bad1"), true)
			w.pass(time.Minute)
			w.want(events, 0, "bad1", "bad2", "bad3", "good")
			equal(w, "the error", w.DB.Table(events.ID).LastError(), "")
		}
	})
}

func TestAnEntryThatIsNoBatchBecomesADeadLetter(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", `{}`)
		return func() {
			w.Queues.AppendData(events.ID, []byte("garbage"), 1)
			w.queue(events, "a")
			w.want(events, 0, "a")
			equal(w, "the letter", w.DB.DeadLetters(events.ID)[0].Body, "garbage")
		}
	})
}

func TestAnEntryOfANewerReleaseIsLeftQueued(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", `{}`)
		return func() {
			w.Queues.Append(events.ID, fakestore.Adding("a"))
			w.Queues.AppendData(events.ID, []byte(`{"formatVersion": 99}`), 1)
			w.queue(events, "b")
			w.pass(time.Minute)
			w.want(events, 2, "a")
		}
	})
}

func TestOnlyTheCommitThatKeepsKillingReplicasIsRejected(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", `{}`)
		return func() {
			w.Queues.SetCrashes(events.ID, 4, map[string]int{"unlucky": 1, "fatal": 2})
			w.queue(events, "unlucky", "fatal", "innocent")
			w.want(events, 0, "innocent", "unlucky")
		}
	})
}

// slowPuts makes each PUT take the time that is given for a commit in it.
func slowPuts(spans map[string]time.Duration) func(string, []byte) error {
	return func(_ string, data []byte) error {
		for id, span := range spans {
			if bytes.Contains(data, []byte(`"id":"`+id+`"`)) {
				time.Sleep(span)
			}
		}
		return nil
	}
}

func TestASuspectIsMarkedOnlyWhileItIsAlone(t *testing.T) {
	inWorld(t, func(w *world) func() {
		suspect, other := w.Create("suspect", `{}`), w.Create("other", `{}`)
		w.Objects.BeforePut = slowPuts(map[string]time.Duration{"before": time.Second, "slow": time.Minute})
		return func() {
			w.queue(other, "before")
			synctest.Wait()
			w.Queues.SetCrashes(suspect.ID, 2, nil)
			w.queue(suspect, "slow")
			w.pass(500 * time.Millisecond)
			equal(w, "the mark beside another flush", w.Queues.Suspected(suspect.ID), "")

			w.pass(time.Second)
			equal(w, "the mark once that has ended", w.Queues.Suspected(suspect.ID), "slow")
			w.queue(other, "meanwhile")
			w.pass(time.Second)
			w.want(other, 1, "before")

			// A slow suspect does not hold the others up for long.
			w.pass(5 * time.Second)
			equal(w, "the mark once others go on", w.Queues.Suspected(suspect.ID), "")
			w.want(other, 0, "before", "meanwhile")
			w.pass(time.Minute)
			w.want(suspect, 0, "slow")
		}
	})
}
