package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/support/loop"
)

const (
	hugeWorkMemory = 512e6
	publishedTable = `{"schema": [{"name": "day", "type": "date"}, {"name": "n", "type": "long"}], "partitionBy": ["day"],
		"verifyFiles": false, "compaction": {"enabled": false}}`
)

// huge measures one server, from its start to the end of all the work.
func (b *bench) huge(ctx context.Context) (rows []report.Row, err error) {
	files := report.Count(b.million())
	err = b.rig.WithServer(ctx, func(server *rig.Server) error {
		if err := b.seed(ctx, server, publishedTable, b.million()); err != nil {
			return err
		}
		if err := awaitPublished(ctx, server); err != nil {
			return err
		}
		for _, step := range []struct {
			work string
			run  func(context.Context, *rig.Server) error
		}{
			{"Planning jobs for " + files + " files", compactNow},
			{"Opening a stage over them", openStage},
			{"Removing them in one commit, and publishing that", b.removeAll},
		} {
			start := time.Now()
			held, err := longestCommitDuring(ctx, server, step.run)
			if err != nil {
				return fmt.Errorf("%s: %w", step.work, err)
			}
			work := fmt.Sprintf("%s: %.0f s, with commits held for up to %.1f s", step.work, time.Since(start).Seconds(), held.Seconds())
			if err := server.AwaitCalm(ctx); err != nil {
				return err
			}
			rows = append(rows, report.Memory(work, rig.PeakBytes(server.Process), hugeWorkMemory))
		}
		return server.CheckFiles(ctx, 0, events)
	})
	return rows, err
}

// rename turns on column mapping, which has to look at every file.
func (b *bench) rename(ctx context.Context) (rows []report.Row, err error) {
	err = b.rig.WithServer(ctx, func(server *rig.Server) error {
		if err := b.seed(ctx, server, publishedTable, b.million()); err != nil {
			return err
		}
		// The files are only names, so this stands for a check that has found ids in each.
		if err := server.ExecSQL(ctx, fmt.Sprint("UPDATE live_files SET traits = ", int(datafile.AllTraits))); err != nil {
			return err
		}
		if err := awaitPublished(ctx, server); err != nil {
			return err
		}
		start := time.Now()
		held, err := longestCommitDuring(ctx, server, renameColumn)
		work := fmt.Sprintf("Renaming a column of %s files, and publishing that: %.1f s", report.Count(b.million()), time.Since(start).Seconds())
		rows = append(rows, report.Row{Work: work, Target: "commits wait under 1 s", Measured: report.Millis(held.Seconds()), Met: held < time.Second})
		return err
	})
	return rows, err
}

func renameColumn(ctx context.Context, server *rig.Server) error {
	if _, err := server.Do(ctx, http.MethodPatch, "/tables/"+events, `{"verifyFiles": true, "delta": {"features": "auto"}}`); err != nil {
		return err
	}
	if _, err := server.Do(ctx, http.MethodPost, "/tables/"+events+"/alter", `{"changes": [{"rename": "n", "to": "count"}]}`); err != nil {
		return err
	}
	return awaitPublished(ctx, server)
}

// longestCommitDuring sends one small commit after another while work runs.
func longestCommitDuring(ctx context.Context, server *rig.Server, work func(context.Context, *rig.Server) error) (longest time.Duration, err error) {
	working, done := context.WithCancel(ctx)
	var both errgroup.Group
	both.Go(func() error {
		defer done()
		return work(ctx, server)
	})
	both.Go(func() error {
		for loop.Sleep(working, 100*time.Millisecond) {
			commit := api.Commit{ID: ident.NewID(), Offsets: []api.OffsetMove{{Source: "probe"}}}
			start := time.Now()
			if _, err := server.Do(ctx, http.MethodPost, commitsRoute, toJSON(commit)); err != nil {
				return err
			}
			longest = max(longest, time.Since(start))
		}
		return nil
	})
	err = both.Wait()
	return longest, err
}

// awaitPublished waits until the Delta log shows the table's present version.
func awaitPublished(ctx context.Context, server *rig.Server) error {
	wanted, err := server.Table(ctx, events)
	if err != nil {
		return err
	}
	return rig.Await(ctx, "the Delta log", 100*time.Millisecond, func() (bool, error) {
		t, err := server.Table(ctx, events)
		return t.PublishedVersion >= wanted.Version, err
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
	err := rig.Await(ctx, "the commit", 100*time.Millisecond, func() (bool, error) {
		files, err := server.Files(ctx, events)
		return files == 0, err
	})
	if err != nil {
		return err
	}
	return awaitPublished(ctx, server)
}
