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
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/progress"
)

const (
	seedFilesPerDay = 100_000
	commitsRoute    = "/tables/" + events + "/commits"
	filesRoute      = "/tables/" + events + "/files"
)

// million is the size of a large table.
func (b *bench) million() int { return pick(b, 1_000_000, 5_000) }

// seedPath names the nth file that a table starts with. Up to a million, paths sort as their numbers do.
func seedPath(n int) string {
	return fmt.Sprintf("day=%s/seed-%07d.parquet", load.Day(n/seedFilesPerDay), n)
}

func addSeeds(from, to int) (commit api.Commit) {
	for n := from; n < to; n++ {
		commit.Add = append(commit.Add, api.File{Path: seedPath(n), Size: load.FileBytes, Rows: load.FileRows})
	}
	return commit
}

func removeSeeds(from, to int) (commit api.Commit) {
	for n := from; n < to; n++ {
		commit.Remove = append(commit.Remove, seedPath(n))
	}
	return commit
}

// change posts to a route the changes to the first count files, in the largest requests that the server takes.
func (b *bench) change(ctx context.Context, server *rig.Server, route string, count int, build func(from, to int) api.Commit) error {
	bar := progress.Count(b.log, "  files", int64(count))
	defer bar.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2) // one is read while the other is flushed
	for from := 0; from < count && ctx.Err() == nil; from += table.MaxItems {
		group.Go(func() error {
			to := min(from+table.MaxItems, count)
			_, err := server.Do(ctx, http.MethodPost, route, toJSON(build(from, to)))
			bar.Add(int64(to - from))
			return err
		})
	}
	return group.Wait()
}

// seed makes the events table with so many files.
func (b *bench) seed(ctx context.Context, server *rig.Server, settings string, files int) error {
	if err := server.CreateTables(ctx, settings, events); err != nil {
		return err
	}
	if err := b.change(ctx, server, commitsRoute, files, addSeeds); err != nil {
		return err
	}
	return server.CheckFiles(ctx, int64(files), events)
}

// withLargeTable calls use with a server whose events table has a million files, and whose background work is done.
func (b *bench) withLargeTable(ctx context.Context, use func(*rig.Server) error) error {
	return b.rig.WithServer(ctx, func(server *rig.Server) error {
		start := time.Now()
		if err := b.seed(ctx, server, uncompactedTable, b.million()); err != nil {
			return err
		}
		if err := server.AwaitCalm(ctx); err != nil {
			return err
		}
		fmt.Fprintf(b.log, "  made a table of %s files in %s\n", report.Count(b.million()), time.Since(start).Round(time.Second))
		return use(server)
	})
}
