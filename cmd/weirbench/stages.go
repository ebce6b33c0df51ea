package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

const (
	stageRoute = "/tables/" + events + "/stages/backfill"
	// neverFold sets the sensor's threshold out of reach.
	neverFold = `{"stages": {"foldRemovals": 1000000000}}`
)

func (b *bench) stages(ctx context.Context) ([]report.Row, error) {
	changes := b.million() / 10
	published, err := b.onServer(func(ctx context.Context, server *rig.Server) (sample, error) {
		return b.publishStage(ctx, server, changes)
	})(ctx)
	if err != nil {
		return nil, err
	}
	var fresh, folded firstPages
	unfolded := "not measured: the server has no such setting as " + neverFold
	err = b.withLargeTable(ctx, func(server *rig.Server) (err error) {
		if fresh, folded, err = b.emptyStage(ctx, server, true); err != nil {
			return err
		}
		_, refusal := server.Do(ctx, http.MethodPatch, "/tables/"+events, neverFold)
		if refusal == nil {
			var pages firstPages
			_, pages, err = b.emptyStage(ctx, server, false)
			unfolded = pages.String()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return []report.Row{
		{Work: fmt.Sprintf("The first page of a fresh stage over %s files", report.Count(b.million())), Measured: fresh.String()},
		{Work: "With all but the last file removed, without folding", Measured: unfolded},
		report.AtMost("The same, once folded", folded.String(), folded.full/fresh.full, maxSlowdown, "a fresh stage"),
		report.Memory(fmt.Sprintf("Peak server memory, staging %s changes and publishing them (in %s)", report.Count(changes), report.Millis(published.seconds)),
			published.peakBytes, serverMemory),
	}, nil
}

// emptyStage times the listing of a new stage before and after all but the last file are removed, and drops the stage.
func (b *bench) emptyStage(ctx context.Context, server *rig.Server, folds bool) (before, after firstPages, err error) {
	if _, err = server.Do(ctx, http.MethodPut, stageRoute, "{}"); err != nil {
		return before, after, err
	}
	if before, err = b.timeFirstPages(ctx, server, stageRoute+"/files", defaultPageFiles); err != nil {
		return before, after, err
	}
	if err = b.change(ctx, server, stageRoute+"/changes", b.million()-1, removeSeeds); err != nil {
		return before, after, err
	}
	if err = awaitFolds(ctx, server, folds); err != nil {
		return before, after, err
	}
	if after, err = b.timeFirstPages(ctx, server, stageRoute+"/files", 1); err != nil {
		return before, after, err
	}
	_, err = server.Do(ctx, http.MethodDelete, stageRoute, "")
	return before, after, err
}

// awaitFolds waits for a fold, if one is wanted, and then until no background work is left.
func awaitFolds(ctx context.Context, server *rig.Server, want bool) error {
	err := rig.Await(ctx, "a fold", 100*time.Millisecond, func() (bool, error) {
		var stage struct{ Folds int }
		body, err := server.Do(ctx, http.MethodGet, stageRoute, "")
		if err == nil {
			err = json.Unmarshal(body, &stage)
		}
		if stage.Folds > 0 && !want {
			err = errors.New("the stage was folded although its sensor is off")
		}
		return stage.Folds > 0 || !want, err
	})
	if err != nil {
		return err
	}
	return server.AwaitCalm(ctx)
}

func (b *bench) publishStage(ctx context.Context, server *rig.Server, changes int) (s sample, err error) {
	if err := server.CreateTables(ctx, uncompactedTable, events); err != nil {
		return s, err
	}
	if _, err := server.Do(ctx, http.MethodPut, stageRoute, "{}"); err != nil {
		return s, err
	}
	if err := b.change(ctx, server, stageRoute+"/changes", changes, addSeeds); err != nil {
		return s, err
	}
	err = server.Profile(ctx, b.label, b.span(), func() error {
		start := time.Now()
		_, err := server.Do(ctx, http.MethodPost, stageRoute+"/publish", "")
		s.seconds = time.Since(start).Seconds()
		return err
	})
	if err != nil {
		return s, err
	}
	return s, server.CheckFiles(ctx, int64(changes), events)
}
