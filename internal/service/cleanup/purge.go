package cleanup

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/service/publish"
	"github.com/weir/weir/storage/objects"
	"github.com/weir/weir/storage/postgres"
)

const (
	// purgeDelay lets every replica learn of a deletion, so that none writes to the table's keys again.
	purgeDelay = 5 * time.Second
	// publisherDelay is the shorter time in which its publishers have stopped.
	publisherDelay = 2 * publish.RenewAfter
	// finishWithin is how long a deleted table's last versions are tried, as its location may be gone for good.
	finishWithin = 24 * time.Hour
)

// purge removes all that Weir kept for deleted tables, once they cannot be undeleted. Their objects stay, unless the
// deletion has asked for those too.
func (s *Service) purge(ctx context.Context) error {
	if !s.leading.Load() {
		return nil
	}
	deleted, err := s.DB.DeletedTables(ctx, publisherDelay, s.Clock.Earliest())
	errs := []error{err}
	for _, t := range deleted {
		errs = append(errs, s.purgeTable(ctx, t))
	}
	return errors.Join(errs...)
}

func (s *Service) purgeTable(ctx context.Context, t postgres.DeletedTable) (err error) {
	if !t.Drained && s.Clock.Earliest().Sub(t.DeletedAt) < finishWithin {
		if err := s.Finisher.Finish(ctx, t.ID); err != nil {
			return err
		}
	}
	if t.Purging {
		// Its records go in a later pass, since they tell which objects are its own.
		return s.purgeObjects(ctx, t)
	}
	if t.Kept || s.Clock.Now().Sub(t.DeletedAt).Abs() < purgeDelay {
		return nil
	}
	err = s.Queue.Drop(ctx, t.ID)
	for more := true; more && err == nil && s.leading.Load(); {
		more, err = s.purgeStep(ctx, t.ID)
	}
	return err
}

func (s *Service) purgeStep(ctx context.Context, tableID string) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	more, err = s.Bucket.DeleteUnder(ctx, objectkey.Records(tableID), stepObjects)
	_, refused := errors.AsType[objects.Refusals](err)
	if refused {
		s.Log.Error("left objects of a deleted table behind", "error", err)
	} else if err != nil || more {
		return more, err
	}
	return s.DB.Purge(ctx, tableID, stepRows)
}
