// Package clockstep gets work going again after Postgres's clock has stepped back.
//
// Fences, leases and holds are times on that clock. Those that were set while it was ahead would otherwise last until it
// had caught up.
package clockstep

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/loop"
)

const (
	checkInterval = time.Second
	checkTimeout  = 30 * time.Second
)

// DB is what the service asks of Postgres, outside a change.
type DB interface {
	ClockSteppedBack(ctx context.Context) (bool, error)
	PullBackDeadlines(ctx context.Context) error
}

// Service watches the clock. Every step may run on several replicas at once.
type Service struct {
	DB    DB
	Cache *tablecache.Cache
	Gate  *tablegate.Gate
	Clock *pgclock.Clock
	Log   *slog.Logger
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {
	loop.Every(ctx, s.Log, "watching Postgres's clock", checkInterval, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		return errors.Join(s.lowerFences(ctx), s.pullBackDeadlines(ctx))
	})
}

func (s *Service) lowerFences(ctx context.Context) error {
	var errs []error
	for _, t := range s.Cache.All() {
		if !retention.FenceIsAhead(t, s.Clock.Now()) {
			continue
		}
		_, err := s.Gate.Decide(ctx, t.ID, tablestate.Need{}, func(state *tablestate.State) error {
			retention.LowerFence(state)
			return nil
		})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (s *Service) pullBackDeadlines(ctx context.Context) error {
	stepped, err := s.DB.ClockSteppedBack(ctx)
	if !stepped {
		return err
	}
	s.Log.Warn("Postgres's clock has stepped back")
	return s.DB.PullBackDeadlines(ctx)
}
