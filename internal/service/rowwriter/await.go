package rowwriter

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/tablestate"
)

// maxAwait bounds a reader's wait. The write goes on, so a later request finds it done.
const maxAwait = 20 * time.Second

var errStillWriting = fault.Errorf(fault.Unavailable, "the table's newest rows are still being written as files")

// Await has the rows up to a version written now, and returns the table once they are. It fails only with fault.Unavailable, or
// for a table that has been deleted.
func (s *Service) Await(ctx context.Context, t *table.Table, version int64) (*table.Table, error) {
	if t.Unwritten.From == 0 || t.Unwritten.From > version {
		return t, nil
	}
	w := s.writers.Get(t.ID)
	if w == nil {
		return nil, table.ErrDeleted
	}
	w.mu.Lock()
	w.wanted = max(w.wanted, version)
	failure := w.failure
	w.mu.Unlock()
	s.awaited.Kick(t.ID)

	ctx, cancel := context.WithTimeout(ctx, maxAwait)
	defer cancel()
	for {
		latest, changed := s.Cache.Watch(t.ID)
		switch {
		case latest == nil:
			return nil, table.ErrDeleted
		case latest.WrittenThrough() >= version:
			return latest, nil
		}
		select {
		case <-changed:
		case <-failure.done:
			return nil, fault.Errorf(fault.Unavailable, "the table's newest rows cannot be written as files yet: %s", fault.From(failure.err).Detail)
		case <-ctx.Done():
			return nil, errStillWriting
		}
	}
}

// AwaitNewest is Await for all that has been committed by now.
func (s *Service) AwaitNewest(ctx context.Context, tableID string) (*table.Table, error) {
	if err := s.Cache.Reread(ctx, tableID); err != nil {
		return nil, err
	}
	t := s.Cache.Get(tableID)
	if t == nil {
		return nil, table.ErrDeleted
	}
	return s.Await(ctx, t, t.Version)
}

// WriteAll returns once a table has no unwritten rows. If they keep coming, it pauses them. It first catches up without that, so the
// pause is short, and none begins while files cannot be written.
func (s *Service) WriteAll(ctx context.Context, tableID string) error {
	t, err := s.AwaitNewest(ctx, tableID)
	for err == nil && t.Unwritten.From > 0 {
		t, err = s.pauseAndAwait(ctx, tableID)
	}
	return err
}

// pauseAndAwait returns in time for the pause to be renewed.
func (s *Service) pauseAndAwait(ctx context.Context, tableID string) (*table.Table, error) {
	state, err := s.Gate.Decide(ctx, tableID, tablestate.Need{}, func(state *tablestate.State) error {
		judge.PauseRows(state)
		return nil
	})
	if err != nil {
		return nil, err
	}
	renewing, cancel := context.WithTimeout(ctx, judge.RowsPause/3)
	defer cancel()
	t, err := s.Await(renewing, state.Table, state.Version)
	if errors.Is(err, errStillWriting) && ctx.Err() == nil {
		return state.Table, nil
	}
	return t, err
}
