package intake

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/support/loop"
)

// request is one request's commits on their way into the stream.
type request struct {
	commits []txlog.Commit
	origin  string
	// adds is set if the throttle may hold the request. files counts those that its commits list: none for packed rows.
	adds  bool
	files int64

	// taken is set once: by the turn that will answer the request, or by its sender, which withdraws it.
	taken atomic.Bool
	// held is closed once the throttle has held the request back. wasHeld belongs to the table's turn.
	held    chan struct{}
	wasHeld bool
	// done is closed once err is set.
	done chan struct{}
	err  error
}

func (r *request) take() bool { return r.taken.CompareAndSwap(false, true) }

// finish answers the request. The caller must have set taken.
func (r *request) finish(err error) {
	r.err = err
	close(r.done)
}

// fail finishes the request, unless somebody has taken it.
func (r *request) fail(err error) {
	if r.take() {
		r.finish(err)
	}
}

func (r *request) markHeld() {
	if !r.wasHeld {
		r.wasHeld = true
		close(r.held)
	}
}

// await returns the stream's answer. If ctx ends first, the request is withdrawn if it still can be.
func (r *request) await(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
	}
	r.fail(errShuttingDown)
	select {
	case <-r.done:
		return r.err
	default:
		return errShuttingDown
	}
}

func (r *request) bytes() int {
	bytes := 0
	for i := range r.commits {
		bytes += r.commits[i].StoredBytes()
	}
	return bytes
}

// line is the requests that wait for one table's next turn, oldest first.
type line struct {
	tableID string
	gauge   *pressure.Gauge
	// retry has the held requests tried again.
	retry     loop.Alarm
	heldBytes atomic.Int64

	mu       sync.Mutex
	requests []*request
	closed   bool
}

func (l *line) add(r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = append(l.requests, r)
	l.failIfClosed()
}

// putBack returns held requests to the front.
func (l *line) putBack(held []*request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = append(held, l.requests...)
	l.failIfClosed()
}

// close fails all requests, present and future, because the table has been deleted.
func (l *line) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.failIfClosed()
}

func (l *line) failIfClosed() {
	if !l.closed {
		return
	}
	for _, r := range l.requests {
		r.fail(table.ErrDeleted)
	}
	l.requests = nil
}

// drain empties the line, and returns the requests that have not been withdrawn.
func (l *line) drain() []*request {
	l.mu.Lock()
	defer l.mu.Unlock()
	requests := l.requests
	l.requests = nil
	return slices.DeleteFunc(requests, func(r *request) bool { return r.taken.Load() })
}

func (l *line) empty() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.requests) == 0
}
