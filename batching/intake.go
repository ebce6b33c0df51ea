package batching

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/core/plan"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/tracing"
	"github.com/weir/weir/storage/redis"
)

const (
	// holdInterval is how often held offers are tried again when nothing else has changed.
	holdInterval = 50 * time.Millisecond
	// maxWants bounds the offers that one draw on the slowed budget asks for.
	maxWants = 1000
	// maxEntryBytes keeps entries well below a batch, so that batches fill evenly.
	maxEntryBytes = 1 << 20
)

var errShuttingDown = table.Errorf(table.Unavailable, "this replica is shutting down")

// offer is one request's commits on their way into the stream. They stay together and in order.
type offer struct {
	commits []table.Commit
	origin  string
	// files is what the throttle counts: the users' files of commits that are not known to be resends.
	files int64
	// taken is won either by the intake turn, which then answers on done, or by the request that withdraws.
	taken atomic.Bool
	// held is closed once the throttle has held the offer back, and failed once done has an error.
	held, failed chan struct{}
	wasHeld      bool
	done         chan error
}

func (s *Service) offer(ctx context.Context, l *lane, commits []table.Commit, files int64) *offer {
	o := &offer{
		commits: commits, origin: tracing.OriginOf(ctx), files: files,
		held: make(chan struct{}), failed: make(chan struct{}), done: make(chan error, 1),
	}
	l.add(o)
	if !s.intakes.Kick(l.id) && o.take() {
		answer([]*offer{o}, errShuttingDown)
	}
	return o
}

func (o *offer) take() bool { return o.taken.CompareAndSwap(false, true) }

// intakeTurn queues all offers that have gathered during the turn before, so that they share its round trips.
func (s *Service) intakeTurn(ctx context.Context, l *lane) (again bool) {
	offers := slices.DeleteFunc(l.takeOffers(), func(o *offer) bool { return o.taken.Load() })
	passed, held, err := s.admit(ctx, l, offers)
	if err != nil {
		answer(slices.DeleteFunc(held, func(o *offer) bool { return !o.take() }), err)
		held = nil
	}
	for _, o := range held {
		if !o.wasHeld {
			o.wasHeld = true
			close(o.held)
		}
	}
	if len(held) > 0 {
		l.putBack(held)
		if !l.retrying.Swap(true) {
			time.AfterFunc(holdInterval, func() { l.retrying.Store(false); s.intakes.Kick(l.id) })
		}
	}
	passed = slices.DeleteFunc(passed, func(o *offer) bool { return !o.take() })
	for maxCommits := l.current().Batching.MaxCommits; len(passed) > 0; {
		sharing := sharingEntry(passed, maxCommits)
		err := s.enqueue(ctx, l, passed[:sharing])
		if table.Is(err, table.Unavailable) {
			sharing = len(passed) // the others would only wait for the same outage
		}
		answer(passed[:sharing], err)
		passed = passed[sharing:]
	}
	return false
}

func answer(offers []*offer, err error) {
	for _, o := range offers {
		if o.done <- err; err != nil {
			close(o.failed)
		}
	}
}

// admit asks the throttle about each offer, oldest first. Offers without files always pass.
func (s *Service) admit(ctx context.Context, l *lane, offers []*offer) (passed, held []*offer, err error) {
	admission, age := l.admission(0)
	if admission.Gate != plan.GateOpen && age > holdInterval/2 && len(offers) > 0 {
		// Another replica may have flushed the queue since.
		var depth redis.Depth
		if depth, err = s.catalog.Redis.Depth(ctx, l.id); err == nil {
			l.measured(depth)
		}
	}
	var files int64
	for _, o := range offers {
		if admission, _ = l.admission(files); o.files == 0 || admission.Gate == plan.GateOpen && len(held) == 0 {
			passed, files = append(passed, o), files+o.files
		} else {
			held = append(held, o)
		}
	}
	if len(held) == 0 || err != nil || admission.Gate != plan.GateSlow {
		return passed, held, err
	}
	var wants []int64
	for _, o := range held[:min(len(held), maxWants)] {
		if next, _ := l.admission(files); next.Gate == plan.GateStopped {
			break
		}
		wants, files = append(wants, o.files), files+o.files
	}
	granted, err := s.catalog.Redis.Take(ctx, l.id, admission.FilesPerSecond, wants)
	return append(passed, held[:granted]...), held[granted:], err
}

// sharingEntry counts the first offers that go into one stream entry. Those without files go apart from the others,
// because they may use the queue's reserve.
func sharingEntry(offers []*offer, maxCommits int64) int {
	var commits, bytes int
	for n, o := range offers {
		commits += len(o.commits)
		for i := range o.commits {
			bytes += o.commits[i].StoredBytes()
		}
		if n > 0 && (int64(commits) > maxCommits || bytes > maxEntryBytes || (o.files == 0) != (offers[0].files == 0)) {
			return n
		}
	}
	return len(offers)
}

func (s *Service) enqueue(ctx context.Context, l *lane, offers []*offer) error {
	lists, origins := make([][]table.Commit, len(offers)), make([]string, len(offers))
	for i, o := range offers {
		lists[i], origins[i] = o.commits, o.origin
	}
	commits := slices.Concat(lists...)
	data := table.EncodeBatch(commits)
	bound := s.options.Queue
	if offers[0].files == 0 {
		bound = redis.Bound{Commits: bound.Commits + bound.Commits/4 + 1, Bytes: bound.Bytes + bound.Bytes/4 + 1}
	}
	entry := redis.Entry{Nonce: table.RandomHex(16), Origins: origins, Data: data}
	s.recent.keep(entry.Nonce, commits, len(data))
	depth, err := s.catalog.Redis.Append(ctx, l.id, entry, commits, bound)
	if err != nil {
		return err
	}
	l.measured(depth)
	if err := s.options.Checkpoint.Pass(Queued); err != nil {
		return err
	}
	s.flushes.Kick(l.id)
	return nil
}
