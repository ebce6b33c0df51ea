package read

import (
	"context"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/support/loop"
)

// quarantineInterval is how old the counts in metrics may be.
const quarantineInterval = 3 * time.Second

// CountQuarantined returns, by table id, the counts that are not 0.
func (s *Service) CountQuarantined(ctx context.Context) (map[string]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	counts, err := s.DB.CountQuarantined(ctx)
	if err == nil {
		s.quarantined.Store(&counts)
	}
	return counts, err
}

// LastQuarantined is one table's count as it was last read.
func (s *Service) LastQuarantined(tableID string) int64 {
	counts := s.quarantined.Load()
	if counts == nil {
		return 0
	}
	return (*counts)[tableID]
}

// WatchQuarantine keeps LastQuarantined fresh until ctx ends.
func (s *Service) WatchQuarantine(ctx context.Context, log *slog.Logger) {
	loop.Every(ctx, log, "counting quarantined files", quarantineInterval, func(ctx context.Context) error {
		_, err := s.CountQuarantined(ctx)
		return err
	})
}
