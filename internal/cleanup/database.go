package cleanup

import (
	"context"
	"time"

	"github.com/weir/weir/internal/table"
)

const (
	// purgeDelay lets every replica learn of a deletion, so that none writes to the table's keys again.
	purgeDelay = 5 * time.Second
	// vacuumRemovals is the least number of removed files that is worth a vacuum.
	vacuumRemovals = 100_000
)

// purge removes all that Weir kept for deleted tables. Their data files and Delta logs stay.
func (s *Service) purge(ctx context.Context) error {
	if !s.leading.Load() {
		return nil
	}
	ids, err := s.catalog.DB.DeletedTables(ctx, s.catalog.Clock().Add(-purgeDelay))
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
	if err := s.catalog.Redis.Drop(ctx, tableID); err != nil {
		return false, err
	}
	if more, err := s.catalog.Objects.DeleteUnder(ctx, s.catalog.Own(table.OwnPrefix(tableID)), stepObjects); more || err != nil {
		return more, err
	}
	return s.catalog.DB.Purge(ctx, tableID, stepRows)
}

// vacuumer returns a pass that vacuums once a table has lost more files than it has left, and the removals have paused.
// Autovacuum would come too, but its threshold is a share of all tables' files together.
func (s *Service) vacuumer() func(context.Context) error {
	type removals struct{ atVacuum, atLastPass int64 }
	seen := map[string]removals{}
	return func(ctx context.Context) error {
		next, due := map[string]removals{}, false
		for _, t := range s.catalog.All() {
			was, known := seen[t.ID]
			if !known {
				was.atVacuum = t.Removals
			}
			if t.Removals == was.atLastPass && t.Removals-was.atVacuum >= max(vacuumRemovals, t.Files) {
				was.atVacuum, due = t.Removals, true
			}
			next[t.ID] = removals{was.atVacuum, t.Removals}
		}
		if seen = next; !due || !s.leading.Load() {
			return nil
		}
		return s.catalog.DB.VacuumFiles(ctx)
	}
}
