package cleanup

import "context"

// vacuumRemovals is the least number of removed files that is worth a vacuum.
const vacuumRemovals = 100_000

// vacuumer returns a pass that vacuums once a table has lost more files than it has left, and the removals have paused.
// Autovacuum would come too, but its threshold is a share of all tables' files together.
func (s *Service) vacuumer() func(context.Context) error {
	type removals struct{ atVacuum, atLastPass int64 }
	seen := map[string]removals{}
	return func(ctx context.Context) error {
		next := map[string]removals{}
		due := false
		for _, t := range s.Cache.All() {
			last, known := seen[t.ID]
			if !known {
				last.atVacuum = t.Removals
			}
			if t.Removals == last.atLastPass && t.Removals-last.atVacuum >= max(vacuumRemovals, t.Files) {
				last.atVacuum = t.Removals
				due = true
			}
			next[t.ID] = removals{last.atVacuum, t.Removals}
		}
		seen = next
		if !due || !s.leading.Load() {
			return nil
		}
		return s.DB.VacuumFiles(ctx)
	}
}
