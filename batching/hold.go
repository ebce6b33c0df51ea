package batching

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/table"
)

// queue gets commits past the throttle and into the stream. It returns nil if all are there, or have been before;
// otherwise, for each commit, why it is not.
func (s *Service) queue(ctx context.Context, l *lane, commits []table.Commit, patience <-chan struct{}) []error {
	var files int64
	for i := range commits {
		files += commits[i].UserFiles()
	}
	o := s.offer(l, commits, files)
	select {
	case err := <-o.done:
		return s.refuseNew(ctx, l, commits, err)
	case <-l.deleted:
		return nil
	case <-ctx.Done():
		o.take()
		return s.refuseNew(ctx, l, commits, errShuttingDown)
	case <-o.held:
	}

	defer func(start time.Time) { s.metrics.HeldSeconds.Observe(time.Since(start).Seconds()) }(time.Now())
	// The throttle is for new files: a resend must get its verdict.
	known := s.known(ctx, l.id, commits)
	if !slices.Contains(known, false) && o.take() {
		return nil
	}
	if firstNewAdd(commits, known) < len(commits) {
		select {
		case err := <-o.done:
			return s.refuseNew(ctx, l, commits, err)
		case <-patience:
		case <-l.deleted:
		case <-ctx.Done():
		}
	}
	if !o.take() {
		return s.refuseNew(ctx, l, commits, l.await(ctx, o))
	}
	return s.queueAllButNewAdds(ctx, l, commits)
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

func firstNewAdd(commits []table.Commit, known []bool) int {
	for i := range commits {
		if !known[i] && commits[i].UserFiles() > 0 {
			return i
		}
	}
	return len(commits)
}

// queueAllButNewAdds ends a hold: new adds are refused, and the rest of the request passes.
func (s *Service) queueAllButNewAdds(ctx context.Context, l *lane, commits []table.Commit) []error {
	admission, _ := l.admission(0)
	throttled := admission.Refusal(l.current())
	known := s.known(ctx, l.id, commits)
	first := firstNewAdd(commits, known)
	refusals := make([]error, len(commits))
	var rest []table.Commit
	for i := range commits {
		switch {
		case i > first && commits[i].Follows:
			refusals[i] = table.ErrSkipped
		case !known[i] && commits[i].UserFiles() > 0:
			refusals[i] = throttled
			s.metrics.Refusals.WithLabelValues(string(table.Throttled)).Inc()
		default:
			rest = append(rest, commits[i])
		}
	}
	if len(rest) > 0 {
		err := l.await(ctx, s.offer(l, rest, 0))
		for i := range refusals {
			if refusals[i] == nil && !known[i] {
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
	refusals := slices.Repeat([]error{err}, len(commits))
	if !table.Is(err, table.QueueFull) {
		return refusals
	}
	known := s.known(ctx, l.id, commits)
	if !slices.Contains(known, false) {
		return nil
	}
	for i := range commits {
		if known[i] {
			refusals[i] = nil
		} else {
			s.metrics.Refusals.WithLabelValues(string(table.QueueFull)).Inc()
		}
	}
	return refusals
}
