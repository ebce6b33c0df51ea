package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

const (
	hugeWorkMemory = 512e6
	publishedTable = `{"schema": [{"name": "day", "type": "date"}, {"name": "n", "type": "long"}], "partitionBy": ["day"],
		"compaction": {"enabled": false}}`
)

// huge measures one server, from its start to the end of all the work.
func (b *bench) huge(ctx context.Context) (rows []report.Row, err error) {
	files := report.Count(b.million())
	err = b.rig.WithServer(ctx, func(server *rig.Server) error {
		if err := b.seed(ctx, server, publishedTable, b.million()); err != nil {
			return err
		}
		for _, step := range []struct {
			work string
			run  func(context.Context, *rig.Server) error
		}{
			{"publishing a table of " + files + " files", awaitPublished},
			{"planning jobs for all of them", compactNow},
			{"opening a stage over them", openStage},
			{"removing them in one commit", b.removeAll},
			{"publishing that", awaitPublished},
		} {
			start := time.Now()
			if err := step.run(ctx, server); err != nil {
				return fmt.Errorf("%s: %w", step.work, err)
			}
			work := fmt.Sprintf("Peak server memory after %s (%s)", step.work, time.Since(start).Round(100*time.Millisecond))
			if err := server.AwaitCalm(ctx); err != nil {
				return err
			}
			rows = append(rows, report.Memory(work, rig.PeakBytes(server.Process), hugeWorkMemory))
		}
		return server.CheckFiles(ctx, 0, events)
	})
	return rows, err
}

func awaitPublished(ctx context.Context, server *rig.Server) error {
	return rig.Await(ctx, "the Delta log", 100*time.Millisecond, func() (bool, error) {
		t, err := server.Table(ctx, events)
		return t.PublishedVersion == t.Version, err
	})
}

func compactNow(ctx context.Context, server *rig.Server) error {
	if _, err := server.Do(ctx, http.MethodPatch, "/tables/"+events, `{"compaction": {"enabled": true}, "throttle": {"stopFiles": 0}}`); err != nil {
		return err
	}
	_, err := server.Do(ctx, http.MethodPost, "/tables/"+events+"/compactions", "{}")
	return err
}

func openStage(ctx context.Context, server *rig.Server) error {
	_, err := server.Do(ctx, http.MethodPut, stageRoute, "{}")
	return err
}

func (b *bench) removeAll(ctx context.Context, server *rig.Server) error {
	var commit api.Commit
	for first := 0; first < b.million(); first += seedFilesPerDay {
		commit.RemovePartitions = append(commit.RemovePartitions, api.Partition{"day": new(load.Day(first / seedFilesPerDay))})
	}
	if _, err := server.Do(ctx, http.MethodPost, commitsRoute+"?wait=0", toJSON(commit)); err != nil {
		return err
	}
	return rig.Await(ctx, "the commit", 100*time.Millisecond, func() (bool, error) {
		files, err := server.Files(ctx, events)
		return files == 0, err
	})
}
