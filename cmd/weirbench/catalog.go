package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/lightclient"
)

const (
	lightClients = 64
	mergeTable   = `{"partitionBy": ["day"], "compaction": {"enabled": false}, "iceberg": {"appends": "merge"}, "verifyFiles": false,
		"schema": [{"name": "id", "type": "long"}, {"name": "day", "type": "date"}]}`
)

func (b *bench) catalog(ctx context.Context) ([]report.Row, error) {
	writers := b.plan(pick(b, 16, 2))
	writers.Span *= 2 // a commit takes each writer most of a second
	var sql, weir, unbatched, light, small, large sample
	err := b.compare(ctx,
		trial{"sql", &sql, b.onServer(func(ctx context.Context, s *rig.Server) (sample, error) {
			return raceOn(ctx, s.Site, icebergAppendScript, writers)
		})},
		trial{"pyiceberg", &weir, b.onServer(func(ctx context.Context, s *rig.Server) (sample, error) {
			return raceOn(ctx, s.Site, icebergAppendScript, writers, s.URL())
		})},
		b.unbatched(&unbatched),
		trial{"light", &light, b.onServer(b.lightCrowd(pick(b, 1500, lightClients)))},
		trial{"small", &small, b.onServer(b.commitAndLoad(b.million() / 1000))},
		trial{"large", &large, b.onServer(b.commitAndLoad(b.million() / 10))},
	)
	if err != nil {
		return nil, err
	}
	aged, err := b.onServer(b.lightCrowd(pick(b, 10_000, lightClients)))(ctx)
	b.catalogBars = append(b.catalogBars,
		report.Bar{Label: "16 PyIceberg writers, SQL catalog", Rate: sql.rate},
		report.Bar{Label: "16 PyIceberg writers, Weir", Rate: weir.rate, Weir: true},
		report.Bar{Label: "64 light clients, Weir", Rate: light.rate, Weir: true},
	)
	describe := func(s sample) string {
		return fmt.Sprintf("%s commits/s, %s failed attempts/s", report.Number(s.rate), report.Number(s.failures))
	}
	crowd := report.AtLeast("16 PyIceberg writers on Weir", describe(weir), weir.rate/sql.rate, 3, "the SQL catalog, and no failed attempt")
	crowd.Met = crowd.Met && weir.failures == 0
	return []report.Row{
		{Work: "16 PyIceberg writers on its SQL catalog, with retries", Measured: describe(sql)},
		crowd,
		report.AtLeast("64 light clients, with manifests written beforehand", report.Number(light.rate)+" against "+report.Number(unbatched.rate),
			light.rate/unbatched.rate, 2, "unbatched"),
		report.AtMost("A commit and a load at 100,000 files", report.Millis(large.seconds)+" against "+report.Millis(small.seconds),
			large.seconds/small.seconds, 2, "that at 1,000"),
		{Work: "A load after 10,000 commits, with all their snapshots", Measured: report.Number(aged.bytes/1000) + " KB"},
	}, err
}

// lightClient makes one for the events table.
func (b *bench) lightClient(ctx context.Context, s *rig.Server) (lightclient.Client, error) {
	stores, err := server.OpenStores(ctx, s.Site.StoreConfig, slog.Default())
	if err != nil {
		return lightclient.Client{}, err
	}
	defer stores.Close()
	t, err := stores.DB.TableByName(ctx, events)
	return lightclient.Client{Objects: b.rig.Objects, Table: t}, err
}

func lightFile(n int) datafile.File {
	return datafile.File{Path: fmt.Sprint("data/", n), Size: load.FileBytes, Rows: load.FileRows, Partition: datafile.Partition{"day": new(load.Day(n))}.Key()}
}

// inParallel calls work for each number below count, from so many goroutines.
func inParallel(count, workers int, work func(n int) error) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for n := range count {
		group.Go(func() error { return work(n) })
	}
	return group.Wait()
}

// lightCrowd sends commits that all rest on the empty table. Its sample has the size of the last answer too.
func (b *bench) lightCrowd(commits int) func(context.Context, *rig.Server) (sample, error) {
	return func(ctx context.Context, s *rig.Server) (sample, error) {
		if err := s.CreateTables(ctx, mergeTable, events); err != nil {
			return sample{}, err
		}
		light, err := b.lightClient(ctx, s)
		if err != nil {
			return sample{}, err
		}
		bodies := make([]string, commits)
		err = inParallel(commits, 8, func(n int) (err error) {
			bodies[n], err = light.Append(ctx, lightclient.Snapshot{}, nil, lightFile(n))
			return err
		})
		if err != nil {
			return sample{}, err
		}
		var took time.Duration
		err = s.Profile(ctx, b.label, 2*time.Second, func() error {
			defer func(start time.Time) { took = time.Since(start) }(time.Now())
			return inParallel(commits, lightClients, func(n int) error {
				_, err := s.Do(ctx, http.MethodPost, lightclient.Route(events), bodies[n])
				return err
			})
		})
		if err != nil {
			return sample{}, err
		}
		answer, err := s.Do(ctx, http.MethodGet, lightclient.Route(events), "")
		return sample{rate: float64(commits) / took.Seconds(), bytes: float64(len(answer))}, cmp.Or(err, s.CheckFiles(ctx, int64(commits), events))
	}
}

// commitAndLoad times the two together, on a table of so many files.
func (b *bench) commitAndLoad(files int) func(context.Context, *rig.Server) (sample, error) {
	return func(ctx context.Context, s *rig.Server) (sample, error) {
		if err := b.seed(ctx, s, mergeTable, files); err != nil {
			return sample{}, err
		}
		light, err := b.lightClient(ctx, s)
		if err != nil {
			return sample{}, err
		}
		answer, err := s.Do(ctx, http.MethodGet, lightclient.Route(events), "")
		if err := cmp.Or(err, s.AwaitCalm(ctx)); err != nil {
			return sample{}, err
		}
		seconds := make([]float64, pick(b, 30, 3))
		for n := range seconds {
			loaded, err := lightclient.Parse(answer)
			if err != nil {
				return sample{}, err
			}
			body, err := light.Append(ctx, loaded.Current(), nil, lightFile(n))
			if err != nil {
				return sample{}, err
			}
			start := time.Now()
			if _, err := s.Do(ctx, http.MethodPost, lightclient.Route(events), body); err != nil {
				return sample{}, err
			}
			if answer, err = s.Do(ctx, http.MethodGet, lightclient.Route(events), ""); err != nil {
				return sample{}, err
			}
			seconds[n] = time.Since(start).Seconds()
		}
		return timings(seconds), s.CheckFiles(ctx, int64(files+len(seconds)), events)
	}
}
