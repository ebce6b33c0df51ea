package stages

import (
	"context"
	"strings"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/service/checkpoint"
)

const (
	// triesPerPage covers folds that replace the checkpoint while a page is read from it.
	triesPerPage = 10
	// minLayerPage is the least that the first read of a layer asks for. Even a short page may have to skip many
	// removals.
	minLayerPage = 100
)

// Diff lists what a stage adds and removes, in order of path.
func (s *Service) Diff(ctx context.Context, stage *staging.Stage, r page.Range) (page.Of[*staging.Staged], error) {
	return s.DB.Diff(ctx, stage, r)
}

// Files lists a page of a stage's files in byte order of path.
func (s *Service) Files(ctx context.Context, t *table.Table, stage *staging.Stage, prefix string, r page.Range) (page.Of[*datafile.Live], error) {
	for try := 1; ; try++ {
		found, err := s.readPage(ctx, stage, prefix, r)
		// A stage that ends loses its rows, so a page only counts if the stage outlived it.
		current, getErr := s.Get(ctx, t, stage.Name)
		if getErr != nil {
			return found, getErr
		}
		if current.ID != stage.ID {
			return found, staging.NoStage(stage.Name)
		}
		stage = current
		if !checkpoint.Replaced(err) || try == triesPerPage {
			return found, err
		}
	}
}

func (s *Service) readPage(ctx context.Context, stage *staging.Stage, prefix string, r page.Range) (found page.Of[*datafile.Live], err error) {
	base := s.DB.AllFiles(ctx, stage.TableID, stage.Base, prefix, r.After, r.Limit+1)
	if stage.Folds > 0 {
		base = s.Store.Files(ctx, stage.Checkpoints.Installed, max(prefix, r.After+"\x00"))
	}
	changes := s.layers(ctx, stage, stage.Layer, prefix, page.Range{After: r.After, Limit: max(r.Limit+1, minLayerPage)})
	size := 0
	for file, err := range checkpoint.Overlay(changes, base) {
		if err != nil || !strings.HasPrefix(file.Path, prefix) {
			return found, err
		}
		found.More = len(found.Items) == r.Limit || size >= page.MaxBytes
		if found.More {
			break
		}
		found.Items = append(found.Items, file)
		size += len(file.Path) + len(file.Stats)
	}
	return found, nil
}

// layers yields the changes from a given layer down to the folded checkpoint, the newer over the older.
func (s *Service) layers(ctx context.Context, stage *staging.Stage, top int64, prefix string, r page.Range) checkpoint.Changes {
	changes := func(yield func(checkpoint.Change, error) bool) {
		for staged, err := range s.DB.Layer(ctx, stage, top, prefix, r) {
			var change checkpoint.Change
			if err == nil {
				change.Path = staged.Path
				if staged.Kind == staging.Added {
					change.File = &staged.Live
				}
			}
			if !yield(change, err) {
				return
			}
		}
	}
	if top-1 > stage.Checkpoints.Through {
		return checkpoint.Layer(changes, s.layers(ctx, stage, top-1, prefix, r))
	}
	return changes
}
