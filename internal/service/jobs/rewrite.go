package jobs

import (
	"context"
	"iter"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/plan"
	"github.com/weir/weir/internal/rules/tablestate"
)

// filesPerChange is how many files to rewrite are planned at once, so that commits get their turns in between.
const filesPerChange = 5000

// Prepare makes sure that the files of t's version can be read with the next settings. If some cannot, it has them rewritten,
// and fails with fault.Rewriting.
func (s *Service) Prepare(ctx context.Context, t *table.Table, next *table.Settings) error {
	traits := next.TraitsSince(&t.Settings)
	if traits == 0 {
		return nil
	}
	if err := s.checkStages(ctx, t, next); err != nil {
		return err
	}
	read := func(r page.Range) (page.Of[*datafile.Live], error) { return s.DB.FilesWithout(ctx, t.ID, traits, r) }
	files := page.All(page.Range{Limit: filesPerChange}, func(f *datafile.Live) string { return f.Path }, read)
	var lacking, quarantined int
	err := s.rewrite(ctx, t, files, func(f *datafile.Live) bool {
		if next.Lacks(&f.File) == 0 {
			return false
		}
		lacking++
		if f.Quarantine != "" {
			quarantined++
		}
		return f.Job == ""
	}, func(r *table.Rewriting) { r.Wanted |= traits }, func([]*compaction.Job) {})
	switch {
	case err != nil || lacking == 0:
		return err
	case quarantined > 0:
		return fault.Errorf(fault.Rewriting, "%d files are not known to have %v, and %d of them are quarantined: release or remove those", lacking, traits, quarantined)
	}
	return fault.Errorf(fault.Rewriting, "%d files are not known to have %v. Jobs to rewrite them are planned, but for those that a stage holds: "+
		"ask again once a compactor has done them", lacking, traits)
}

// checkStages fails with fault.Rewriting while a stage has a file that could not be published with the next settings.
func (s *Service) checkStages(ctx context.Context, t *table.Table, next *table.Settings) error {
	read := func(r page.Range) (page.Of[*staging.Stage], error) { return s.DB.Stages(ctx, t.ID, r) }
	for stage, err := range page.All(page.Range{Limit: table.MaxItems}, func(s *staging.Stage) string { return s.Name }, read) {
		if err != nil {
			return err
		}
		for file, err := range s.DB.StagedFiles(ctx, stage) {
			if err != nil {
				return err
			}
			lacking := next.Lacks(&file.File)
			if lacking != 0 {
				return fault.Errorf(fault.Rewriting, "the stage %q adds files that are not known to have %v: publish or drop it, and ask again", stage.Name, lacking)
			}
		}
	}
	return nil
}

// Rewrite is Compact for the files that may have an earlier spec or schema, whatever their size, or for those of one partition.
func (s *Service) Rewrite(ctx context.Context, t *table.Table, partition datafile.Partition) (shown []*compaction.Job, planned int, err error) {
	if partition != nil {
		if partition, err = t.NormalizePartition(partition); err != nil {
			return nil, 0, fault.Invalidf("partition %v", err)
		}
	}
	var all jobList
	err = s.rewrite(ctx, t, s.DB.AllFiles(ctx, t.ID, t.Version, "", "", filesPerChange), func(f *datafile.Live) bool {
		if partition != nil {
			return f.Partition == partition.Key()
		}
		return t.SpecOf(f.Partition.Values()) != t.SpecID || len(t.Schemas.Replaced) > 0 || f.Vector.Rows > 0
	}, func(r *table.Rewriting) { r.IntoSpec = t.Respecified() }, all.add)
	return all.shown, all.planned, err
}

// rewrite plans jobs for the chosen files, and has ask say in the same change what they are for.
func (s *Service) rewrite(
	ctx context.Context, t *table.Table, files iter.Seq2[*datafile.Live, error], chosen func(*datafile.Live) bool,
	ask func(*table.Rewriting), planned func([]*compaction.Job),
) error {
	var paths []string
	planPaths := func() error {
		if len(paths) == 0 {
			return nil
		}
		var jobs []*compaction.Job
		_, err := s.Gate.Decide(ctx, t.ID, tablestate.Need{Paths: paths}, func(state *tablestate.State) error {
			ask(&state.Rewriting)
			jobs = plan.Rewrite(state, paths)
			return nil
		})
		planned(jobs)
		paths = nil
		return err
	}
	for file, err := range files {
		if err == nil && chosen(file) {
			paths = append(paths, file.Path)
		}
		if err == nil && len(paths) == filesPerChange {
			err = planPaths()
		}
		if err != nil {
			return err
		}
	}
	return planPaths()
}
