package erasure

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
)

const (
	othersPause   = time.Second
	waitingForJob = "waiting for another job"
)

func (p *step) allStages(ctx context.Context) iter.Seq2[*staging.Stage, error] {
	read := func(r page.Range) (page.Of[*staging.Stage], error) { return p.Stages.List(ctx, p.table, r) }
	return page.All(page.Range{Limit: table.MaxItems}, func(s *staging.Stage) string { return s.Name }, read)
}

func (p *step) drop(ctx context.Context, stage *staging.Stage) error {
	err := p.Stages.Drop(ctx, p.table, stage.Name)
	if err == nil {
		p.DroppedStages = append(p.DroppedStages, stage.Name)
	} else if !fault.Is(err, fault.StageNotFound) {
		return err
	}
	return nil
}

// dropStagesWith drops those that could never be published without some files.
func (p *step) dropStagesWith(ctx context.Context, paths []string) error {
	for stage, err := range p.allStages(ctx) {
		if err != nil {
			return err
		}
		for _, err := range only(p.DB.StagedFiles(ctx, stage), func(f *datafile.Live) bool { return slices.Contains(paths, f.Path) }) {
			if err == nil {
				err = p.drop(ctx, stage)
			}
			if err != nil {
				return err
			}
			break
		}
	}
	return nil
}

// stagesInTheWay returns those that have files with the rows, or keep such files from compaction.
func (r *rounds) stagesInTheWay(ctx context.Context) (found []*staging.Stage, err error) {
	live, err := r.liveLeft(ctx)
	if err != nil {
		return nil, err
	}
	for stage, err := range r.allStages(ctx) {
		if err != nil {
			return nil, err
		}
		has, err := r.hasStaged(ctx, stage)
		if err != nil {
			return nil, err
		}
		if has || slices.ContainsFunc(live, func(f *datafile.Live) bool { return f.AddedVersion <= stage.Base && stage.Holds(f.Partition) }) {
			found = append(found, stage)
		}
	}
	return found, nil
}

func (r *rounds) liveLeft(ctx context.Context) ([]*datafile.Live, error) {
	if len(r.left) == 0 {
		return nil, nil
	}
	return r.DB.LiveFiles(ctx, r.TableID, pathsOf(r.left))
}

func (r *rounds) hasStaged(ctx context.Context, stage *staging.Stage) (has bool, err error) {
	matches, err := r.scan(ctx, only(r.DB.StagedFiles(ctx, stage), func(f *datafile.Live) bool {
		matched, isRead := r.staged[f.Path]
		has, r.staged[f.Path] = has || matched, matched
		return !isRead
	}))
	matches = slices.DeleteFunc(matches, match.isGone)
	for _, m := range matches {
		r.staged[m.Path] = true
	}
	return has || len(matches) > 0, err
}

// waitForOthers pauses for the jobs of others, and for stages. Those have the grace period to be published in.
func (r *rounds) waitForOthers(ctx context.Context, stages []*staging.Stage) error {
	if len(stages) == 0 && r.blockingJob != "" {
		return r.awaitBlockingJob(ctx)
	}
	detail := waitingForJob
	for _, stage := range stages {
		if r.age() < r.Grace.Duration() {
			detail = fmt.Sprintf("waiting for the stage %q, which is dropped unless it is published within graceSeconds", stage.Name)
			continue
		}
		if err := r.drop(ctx, stage); err != nil {
			return err
		}
	}
	err := r.note(ctx, detail)
	loop.Sleep(ctx, othersPause)
	return errors.Join(err, context.Cause(ctx))
}
