package verdicts

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/model/txlog"
)

// Outcome is why a wait is over.
type Outcome int

// The outcomes of a wait.
const (
	// GaveUp means that the deadline came first, or that the request has ended.
	GaveUp Outcome = iota
	// AllJudged means that no more verdicts are to come.
	AllJudged
	TableDeleted
)

// Wait is one request's wait for its verdicts.
type Wait struct {
	table   *tableWaits
	commits []txlog.Commit
	since   time.Time
	// over is closed once outcome is set.
	over    chan struct{}
	outcome Outcome

	// These belong to table.mu. judged counts the first commits that have their verdicts.
	verdicts []*txlog.Verdict
	judged   int
}

// Until blocks until the wait is over, or the deadline has come.
func (w *Wait) Until(ctx context.Context, deadline <-chan struct{}) Outcome {
	select {
	case <-w.over:
		return w.outcome
	case <-deadline:
	case <-ctx.Done():
	}
	return GaveUp
}

// End must follow every wait. It returns the verdict on each commit's id, or nil where none has come.
func (w *Wait) End() []*txlog.Verdict {
	w.table.mu.Lock()
	defer w.table.mu.Unlock()
	for i := range w.commits {
		if w.verdicts[i] == nil {
			w.table.leave(w.commits[i].ID, w)
		}
	}
	return w.verdicts
}

func (w *Wait) finish(outcome Outcome) {
	if w.outcome == GaveUp {
		w.outcome = outcome
		close(w.over)
	}
}

// receive takes the verdict for one commit.
func (w *Wait) receive(index int, verdict *txlog.Verdict) {
	w.verdicts[index] = verdict
	for w.judged < len(w.commits) && w.verdicts[w.judged] != nil {
		failed := w.verdicts[w.judged].Fails(w.commits[w.judged].Digest)
		w.judged++
		// What follows a failure is skipped, and gets no verdict to wait for.
		if w.judged == len(w.commits) || failed && w.commits[w.judged].Follows {
			w.finish(AllJudged)
		}
	}
}

// place is one commit of a wait.
type place struct {
	wait  *Wait
	index int
}

// tableWaits are the waits on one table, by commit id.
type tableWaits struct {
	mu      sync.Mutex
	places  map[string][]place
	deleted bool
}

func (t *tableWaits) register(commits []txlog.Commit) *Wait {
	w := &Wait{table: t, commits: commits, since: time.Now(), over: make(chan struct{}), verdicts: make([]*txlog.Verdict, len(commits))}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.deleted {
		w.finish(TableDeleted)
		return w
	}
	for i := range commits {
		id := commits[i].ID
		t.places[id] = append(t.places[id], place{w, i})
	}
	return w
}

func (t *tableWaits) leave(id string, w *Wait) {
	others := slices.DeleteFunc(t.places[id], func(p place) bool { return p.wait == w })
	if len(others) == 0 {
		delete(t.places, id)
		return
	}
	t.places[id] = others
}

func (t *tableWaits) deliver(verdicts map[string]txlog.Verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, verdict := range verdicts {
		for _, p := range t.places[id] {
			p.wait.receive(p.index, &verdict)
		}
		delete(t.places, id)
	}
}

func (t *tableWaits) markDeleted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.deleted = true
	for _, places := range t.places {
		for _, p := range places {
			p.wait.finish(TableDeleted)
		}
	}
}

func (t *tableWaits) any() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.places) > 0
}

// ids returns the ids that have been waited for since the given time or longer.
func (t *tableWaits) ids(since time.Time) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var ids []string
	for id, places := range t.places {
		if !places[0].wait.since.After(since) {
			ids = append(ids, id)
		}
	}
	return ids
}
