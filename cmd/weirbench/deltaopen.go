package main

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/progress"
)

// checkpointRest outlasts the pause that the publisher keeps between checkpoints of a table of this size.
const checkpointRest = 2500 * time.Millisecond

// deltaLog is a published table.
type deltaLog struct {
	*table.Table
	versions int
	// tail counts the versions after the newest checkpoint, which a reader must replay.
	tail int
}

func (b *bench) deltaOpen(ctx context.Context) (rows []report.Row, err error) {
	files := pick(b, 10_000, 100)
	err = b.rig.WithSite(ctx, func(site *rig.Site) error {
		logs, err := b.publishLogs(ctx, site, files, pick(b, 100, 10), files)
		if err != nil {
			return err
		}
		opening := func(log deltaLog) func(context.Context) (sample, error) {
			return func(ctx context.Context) (sample, error) { return log.timeOpening(ctx, site, files) }
		}
		var short, long sample
		if err := b.compare(ctx, trial{"short", &short, opening(logs[0])}, trial{"long", &long, opening(logs[1])}); err != nil {
			return err
		}
		rows = []report.Row{
			{Work: logs[0].describe(files), Measured: report.Millis(short.seconds)},
			report.AtMost(logs[1].describe(files), report.Millis(long.seconds), long.seconds/short.seconds, 2, "the shorter log"),
		}
		return nil
	})
	return rows, err
}

func (l deltaLog) describe(files int) string {
	return fmt.Sprintf("delta-rs opens %s files added over %s versions (%d to replay)", report.Count(files), report.Count(l.versions), l.tail)
}

func (l deltaLog) timeOpening(ctx context.Context, site *rig.Site, files int) (sample, error) {
	type outcome struct {
		Seconds        float64
		Files, Version int
	}
	opened, err := rig.RunScript[outcome](ctx, site, rig.Readers, commonScript+deltaOpenScript, l.Location.String())
	if err == nil && (opened.Files != files || opened.Version < l.versions-1) {
		err = fmt.Errorf("delta-rs sees %d files at version %d, after %d files in %d ticks", opened.Files, opened.Version, files, l.versions)
	}
	return sample{seconds: opened.Seconds}, err
}

// ticker runs the commit operation and the publisher in this process. A server would take a second for each version.
type ticker struct {
	*server.Services
	stores server.Stores
}

// publishLogs makes tables with the same files, one for each count of versions.
func (b *bench) publishLogs(ctx context.Context, site *rig.Site, files int, versionCounts ...int) (logs []deltaLog, err error) {
	quiet := slog.New(slog.DiscardHandler)
	stores, err := server.OpenStores(ctx, site.StoreConfig, quiet)
	if err != nil {
		return nil, err
	}
	defer stores.Close()
	config := server.Defaults()
	config.Log = quiet
	t := ticker{server.NewServices(stores, config, nil, nil), stores}
	if err := t.Start(ctx); err != nil {
		return nil, err
	}
	for _, versions := range versionCounts {
		bar := progress.Count(b.log, "  versions", int64(versions))
		log, err := t.publishLog(ctx, files, versions, bar)
		bar.Close()
		if err != nil {
			return nil, err
		}
		logs = append(logs, log)
	}
	return logs, nil
}

func (t ticker) publishLog(ctx context.Context, files, versions int, bar *progress.Bar) (log deltaLog, err error) {
	log.versions = versions
	if log.Table, _, err = t.Tables.Create(ctx, "versions"+strconv.Itoa(versions), strictjson.Patch[table.Definition]([]byte(deltaTable()))); err != nil {
		return log, err
	}
	for n := range versions {
		if err := t.tick(ctx, log.Table, n*files/versions, (n+1)*files/versions); err != nil {
			return log, err
		}
		bar.Add(1)
	}
	// At a server's pace, a checkpoint that is due would not have been put off.
	loop.Sleep(ctx, checkpointRest)
	if _, err := t.Delta.Publish(ctx, log.ID); err != nil {
		return log, err
	}
	log.tail, err = t.tail(ctx, log.Table)
	return log, err
}

func (t ticker) tick(ctx context.Context, into *table.Table, from, to int) error {
	var draft txlog.Draft
	if err := strictjson.Decode([]byte(toJSON(addSeeds(from, to))), "", &draft); err != nil {
		return err
	}
	if _, err := t.Transactions.Transact(ctx, into, strconv.Itoa(from), batch.Drafts{draft}); err != nil {
		return err
	}
	_, err := t.Delta.Publish(ctx, into.ID)
	return err
}

func (t ticker) tail(ctx context.Context, of *table.Table) (versions int, err error) {
	for object, err := range t.stores.Objects.List(ctx, of.Location.Join(delta.Folder), "") {
		switch {
		case err != nil:
			return 0, err
		case strings.HasSuffix(object.Key, ".checkpoint.parquet"):
			versions = -1 // its own version's file comes next
		case strings.HasSuffix(object.Key, ".json"):
			versions++
		}
	}
	return versions, nil
}
