package cleanup

import (
	"context"
	"time"

	"github.com/weir/weir/internal/core/objectkey"
)

// purgeDelay lets every replica learn of a deletion, so that none writes to the table's keys again.
const purgeDelay = 5 * time.Second

// purge removes all that Weir kept for deleted tables. Their data files and Delta logs stay.
func (s *Service) purge(ctx context.Context) error {
	if !s.leading.Load() {
		return nil
	}
	ids, err := s.DB.DeletedTables(ctx, s.Clock.Now().Add(-purgeDelay))
	for _, id := range ids {
		for more := true; more && s.leading.Load(); {
			if more, err = s.purgeStep(ctx, id); err != nil {
				return err
			}
		}
	}
	return err
}

func (s *Service) purgeStep(ctx context.Context, tableID string) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := s.Queue.Drop(ctx, tableID); err != nil {
		return false, err
	}
	more, err = s.Bucket.DeleteUnder(ctx, objectkey.Records(tableID), stepObjects)
	if err != nil || more {
		return more, err
	}
	return s.DB.Purge(ctx, tableID, stepRows)
}
