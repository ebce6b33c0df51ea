package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/rules/throttle"
	"github.com/weir/weir/internal/support/loop"
)

const (
	// mergeRate is the compactor's speed in input files a second. It is fixed, so that "twice" means the same anywhere.
	mergeRate       = 500
	backlogInterval = 50 * time.Millisecond
)

// pressure is what a table's status showed during a run.
type pressure struct {
	highestBacklog int64
	// looks counts the readings, by admission.
	looks map[throttle.Gate]int
	total int
}

func (p *pressure) percent(gate throttle.Gate) float64 {
	return 100 * float64(p.looks[gate]) / float64(p.total)
}

func (b *bench) backpressure(ctx context.Context) ([]report.Row, error) {
	// Limits below the defaults let the backlog find its level well within the run.
	slowFiles := pick(b, 2_000, 500)
	stopFiles := pick(b, 8_000, 2_000)
	writers := b.plan(manyClients)
	writers.Offered = 2 * mergeRate
	writers.Warm = 0
	writers.Span = pick(b, time.Minute, 4*time.Second)
	var (
		result outcome
		seen   = pressure{looks: map[throttle.Gate]int{}}
	)
	err := b.rig.WithServer(ctx, func(server *rig.Server) error {
		settings := fmt.Sprintf(`{"partitionBy": ["day"], "throttle": {"slowFiles": %d, "stopFiles": %d}}`, slowFiles, stopFiles)
		if err := server.CreateTables(ctx, settings, events); err != nil {
			return err
		}
		const pollers = 4
		m := &merger{conn: server.API, pollers: pollers, batch: 1, perFile: pollers * time.Second / mergeRate}
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() error { return seen.watch(ctx, server, writers.Span) })
		both.Go(func() (err error) {
			result, err = b.sendBeside(ctx, server, m, writers)
			return err
		})
		return both.Wait()
	})
	if err != nil {
		return nil, err
	}
	fewest := slices.Min(result.PerSecond)
	return []report.Row{
		{Work: "The load", Measured: fmt.Sprintf(
			"%s commits/s offered for %.0f s; a metadata-only compactor takes at most %d files/s; `slowFiles` %s, `stopFiles` %s",
			report.Number(writers.Offered), writers.Span.Seconds(), mergeRate, report.Count(slowFiles), report.Count(stopFiles))},
		{Work: "The throttle", Target: "reaches the slow stage", Met: seen.looks[throttle.GateSlow] > 0, Measured: fmt.Sprintf(
			"slow for %.0f%% of the time, stopped for %.0f%%", seen.percent(throttle.GateSlow), seen.percent(throttle.GateStopped))},
		{Work: "Highest backlog", Target: "under `stopFiles`", Measured: report.Count(seen.highestBacklog) + " files",
			Met: seen.highestBacklog < int64(stopFiles) && seen.looks[throttle.GateStopped] == 0},
		{Work: "Fewest commits in any second", Target: "at least 1", Met: fewest > 0, Measured: fmt.Sprintf(
			"%s; %s on average; %s refused in all", report.Count(fewest), report.Number(result.Rate), report.Count(result.Failed))},
	}, nil
}

func (p *pressure) watch(ctx context.Context, server *rig.Server, span time.Duration) error {
	for start := time.Now(); time.Since(start) < span; loop.Sleep(ctx, backlogInterval) {
		status, err := server.Table(ctx, events)
		if err != nil {
			return err
		}
		p.highestBacklog = max(p.highestBacklog, status.Backlog)
		p.looks[throttle.Gate(status.Admission)]++
		p.total++
	}
	return nil
}
