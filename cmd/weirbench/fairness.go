package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

const quietClients = 4

// neighbours is one busy table, events, among many quiet ones.
type neighbours struct {
	*bench
	server *rig.Server
	quiet  []string
	// sent counts the commits to quiet tables, which take turns.
	sent atomic.Int64
}

func (b *bench) fairness(ctx context.Context) ([]report.Row, error) {
	tables := pick(b, 1_000, 50)
	var quiet sample
	err := b.rig.WithServer(ctx, func(server *rig.Server) error {
		n := &neighbours{bench: b, server: server, quiet: tableNames(tables - 1)}
		if err := server.CreateTables(ctx, uncompactedTable, append([]string{events}, n.quiet...)...); err != nil {
			return err
		}
		if err := b.compare(ctx, trial{"quiet", &quiet, n.run}); err != nil {
			return err
		}
		return server.CheckFiles(ctx, n.sent.Load(), n.quiet...)
	})
	if err != nil {
		return nil, err
	}
	return []report.Row{
		{Work: "The saturated table: 256 clients, one commit a request",
			Measured: fmt.Sprintf("%s commits/s, median flush %s", report.Number(quiet.rate), report.Millis(quiet.flush))},
		report.AtMost(fmt.Sprintf("p99 of commits to the other %d tables, from %d clients", tables-1, quietClients),
			quiet.latencies(), quiet.p99/quiet.flush, 5, "that flush"),
	}, nil
}

// run gives the quiet tables' latencies, with the busy table's rate and flush time.
func (n *neighbours) run(ctx context.Context) (sample, error) {
	before, err := n.server.Table(ctx, events)
	if err != nil {
		return sample{}, err
	}
	var busy sample
	plan := n.plan(manyClients)
	start := time.Now()
	latencies := make([][]float64, quietClients)
	group, working := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		busy, err = n.drive(working, n.server, plan)
		return err
	})
	for i := range latencies {
		group.Go(func() (err error) {
			latencies[i], err = n.commitQuietly(working, start.Add(plan.Warm), plan.Span)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return sample{}, err
	}
	s := timings(slices.Concat(latencies...))
	s.rate = busy.rate
	s.flush, err = medianFlush(ctx, n.server, before.Version)
	return s, err
}

func (n *neighbours) commitQuietly(ctx context.Context, from time.Time, span time.Duration) (latencies []float64, err error) {
	for sent := time.Now(); sent.Before(from.Add(span)); sent = time.Now() {
		turn := int(n.sent.Add(1))
		if _, err := n.server.API.CommitAndWait(ctx, n.quiet[turn%len(n.quiet)], addSeeds(turn, turn+1)); err != nil {
			return nil, err
		}
		if sent.After(from) {
			latencies = append(latencies, time.Since(sent).Seconds())
		}
	}
	return latencies, nil
}

// medianFlush reads the log after a version. A saturated table flushes back to back, so its entries are a flush apart.
func medianFlush(ctx context.Context, server *rig.Server, after int64) (float64, error) {
	var (
		gaps []float64
		last time.Time
	)
	for {
		page, err := api.Value(server.API.ReadLogWithResponse(ctx, events, &api.ReadLogParams{After: &after, Wait: new(api.Wait(0))}))
		if err != nil || len(page.Entries) == 0 {
			return load.Median(gaps), err
		}
		for _, entry := range page.Entries {
			if !last.IsZero() {
				gaps = append(gaps, entry.CommittedAt.Sub(last).Seconds())
			}
			after = entry.Version
			last = entry.CommittedAt
		}
	}
}
