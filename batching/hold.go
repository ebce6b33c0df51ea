package batching

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/table"
)

// maxHeldBytes bounds the requests that wait on one table's throttle, so that they cannot use up what all tables
// share. Each counts for heldOverhead more than its commits, which bounds their number too.
const maxHeldBytes, heldOverhead = 6 << 20, 2 << 10

// queue gets commits past the throttle and into the stream. It returns nil if all are there, or have been before;
// otherwise, for each commit, why it is not.
func (s *Service) queue(ctx context.Context, l *lane, commits []table.Commit, judged, patience <-chan struct{}) []error {
	var files int64
	for i := range commits {
		files += commits[i].UserFiles()
	}
	o := s.offer(ctx, l, commits, files)
	// Being queued is no news to a request that waits for its verdicts, so it sleeps through that.
	select {
	case <-o.held:
	case <-o.failed:
	case <-judged:
	case <-patience:
	case <-l.deleted:
	case <-ctx.Done():
	}
	select {
	case err := <-o.done:
		return s.refuseNew(ctx, l, commits, err)
	case <-l.deleted:
		return nil
	case <-ctx.Done():
		if !o.take() && len(o.done) > 0 {
			return s.refuseNew(ctx, l, commits, <-o.done)
		}
		return s.refuseNew(ctx, l, commits, errShuttingDown)
	case <-o.held:
	}

	// The throttle is for new files: a resend must get its verdict.
	standings := s.standings(ctx, l.id, commits)
	if slices.Min(standings) == certain && o.take() {
		return nil
	}
	if first := firstNewAdd(commits, standings); first < len(commits) {
		if first > 0 {
			// What comes before may be the very removal that opens the table. Queued twice, it still applies once.
			s.offer(ctx, l, commits[:first], 0)
		}
		s.hold(ctx, l, o, patience)
	}
	if !o.take() {
		return s.refuseNew(ctx, l, commits, l.await(ctx, o))
	}
	return s.queueAllButNewAdds(ctx, l, commits)
}

// hold waits until the offer is answered, or is not worth waiting for.
func (s *Service) hold(ctx context.Context, l *lane, o *offer, patience <-chan struct{}) {
	size := int64(heldOverhead)
	for i := range o.commits {
		size += int64(o.commits[i].StoredBytes())
	}
	defer l.heldBytes.Add(-size)
	if l.heldBytes.Add(size)-size >= maxHeldBytes {
		return
	}
	start := time.Now()
	select {
	case err := <-o.done:
		o.done <- err // left for the caller to read
	case <-patience:
	case <-l.deleted:
	case <-ctx.Done():
	}
	s.metrics.HeldSeconds.Observe(time.Since(start).Seconds())
}

func (l *lane) await(ctx context.Context, o *offer) error {
	select {
	case err := <-o.done:
		return err
	case <-l.deleted:
		return errDeleted
	case <-ctx.Done():
		return errShuttingDown
	}
}

func firstNewAdd(commits []table.Commit, standings []standing) int {
	for i := range commits {
		if standings[i] == unknown && commits[i].UserFiles() > 0 {
			return i
		}
	}
	return len(commits)
}

// queueAllButNewAdds ends a hold: new adds are refused, and the rest of the request passes.
func (s *Service) queueAllButNewAdds(ctx context.Context, l *lane, commits []table.Commit) []error {
	admission, _ := l.admission(0)
	throttled := admission.Refusal(l.current())
	standings := s.standings(ctx, l.id, commits)
	first := firstNewAdd(commits, standings)
	refusals := make([]error, len(commits))
	var rest []table.Commit
	for i := range commits {
		switch {
		case i > first && commits[i].Follows:
			refusals[i] = table.ErrSkipped
		case standings[i] == unknown && commits[i].UserFiles() > 0:
			refusals[i] = throttled
			s.metrics.Refusals.WithLabelValues(string(table.Throttled)).Inc()
		default:
			rest = append(rest, commits[i])
		}
	}
	if len(rest) > 0 {
		err := l.await(ctx, s.offer(ctx, l, rest, 0))
		for i := range refusals {
			if refusals[i] == nil && standings[i] == unknown {
				refusals[i] = err
			}
		}
	}
	if !slices.ContainsFunc(refusals, func(err error) bool { return err != nil }) {
		return nil
	}
	return refusals
}

// refuseNew spreads the stream's answer over the commits. A full queue is no reason to refuse one that is in it.
func (s *Service) refuseNew(ctx context.Context, l *lane, commits []table.Commit, err error) []error {
	if err == nil {
		return nil
	}
	if table.Is(err, table.QueueFull) {
		if slices.Min(s.standings(ctx, l.id, commits)) > unknown {
			return nil
		}
		s.metrics.Refusals.WithLabelValues(string(table.QueueFull)).Add(float64(len(commits)))
	}
	return slices.Repeat([]error{err}, len(commits))
}
