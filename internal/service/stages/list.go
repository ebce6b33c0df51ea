package stages

import (
	"cmp"
	"context"
	"strings"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/snapshot"
	"github.com/weir/weir/storage/postgres"
)

const (
	// triesPerPage covers folds that replace the snapshot while a page is read from it.
	triesPerPage = 10
	// leastChanges is the first read of a layer, which a short page may have to step over.
	leastChanges = 100
)

// Files lists a page of a stage's files in byte order of path.
func (s *Service) Files(ctx context.Context, t *table.Table, stage *table.Stage, prefix string, r postgres.Range) (postgres.Page[*table.Live], error) {
	for try := 1; ; try++ {
		page, err := s.readPage(ctx, stage, prefix, r)
		// A stage that ends loses its rows, so a page only counts if the stage outlived it.
		now, gone := s.Get(ctx, t, stage.Name)
		if gone != nil || now.ID != stage.ID {
			return page, cmp.Or(gone, error(table.NoStage(stage.Name)))
		}
		if stage = now; !snapshot.Replaced(err) || try == triesPerPage {
			return page, err
		}
	}
}

func (s *Service) readPage(ctx context.Context, stage *table.Stage, prefix string, r postgres.Range) (page postgres.Page[*table.Live], err error) {
	base := s.catalog.DB.AllFiles(ctx, stage.TableID, stage.Base, prefix, r.After, r.Limit+1)
	if stage.Folds > 0 {
		base = s.store.Files(ctx, stage.Snapshots.Installed, max(prefix, r.After+"\x00"))
	}
	size := 0
	for file, err := range snapshot.Overlay(s.layers(ctx, stage, stage.Layer, prefix, postgres.Range{After: r.After, Limit: max(r.Limit+1, leastChanges)}), base) {
		if err != nil || !strings.HasPrefix(file.Path, prefix) {
			return page, err
		}
		if page.More = len(page.Items) == r.Limit || size >= postgres.MaxPageBytes; page.More {
			break
		}
		page.Items, size = append(page.Items, file), size+len(file.Path)+len(file.Stats)
	}
	return page, nil
}

// layers yields the changes from a given layer down to the folded snapshot, the newer over the older.
func (s *Service) layers(ctx context.Context, stage *table.Stage, top int64, prefix string, r postgres.Range) snapshot.Changes {
	changes := func(yield func(snapshot.Change, error) bool) {
		for staged, err := range s.catalog.DB.Layer(ctx, stage, top, prefix, r) {
			var change snapshot.Change
			if err == nil {
				if change.Path = staged.Path; staged.Kind == table.Added {
					change.File = &staged.Live
				}
			}
			if !yield(change, err) {
				return
			}
		}
	}
	if top-1 > stage.Snapshots.Through {
		return snapshot.Layer(changes, s.layers(ctx, stage, top-1, prefix, r))
	}
	return changes
}
