package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/server"
)

const (
	manyTables = 100
	// keptShare is how much of its rate Weir must keep as it grows.
	keptShare = 0.7
)

func (b *bench) scale(ctx context.Context) ([]report.Row, error) {
	var small, large, one, many, puts sample
	// The large table is too slow to make for each run. It grows by what the runs commit, which cannot flatter it.
	err := b.withLargeTable(ctx, func(server *rig.Server) error {
		return b.compare(ctx,
			trial{"small", &small, b.onServer(b.driveSmallTable)},
			trial{"large", &large, func(ctx context.Context) (sample, error) { return b.drive(ctx, server, b.plan(manyClients)) }},
		)
	})
	if err != nil {
		return nil, err
	}
	spread := b.plan(manyClients)
	spread.Tables = tableNames(manyTables)
	err = b.compare(ctx,
		trial{"one-table", &one, b.driveNew(uncompactedTable, b.plan(manyClients))},
		trial{"many-tables", &many, b.driveNew(uncompactedTable, spread)},
		trial{"puts", &puts, b.putRate},
	)
	if err != nil {
		return nil, err
	}
	// Each flush is a PUT, and holds at most one commit from each of its table's clients.
	perPut := float64(manyClients) / manyTables
	allowed := puts.rate * perPut
	spreadRow := report.AtLeast("100 tables, 256 clients between them", many.throughput(), many.rate/one.rate, keptShare, "one table")
	spreadRow.Target += ", or what the store's PUT rate allows"
	spreadRow.Met = spreadRow.Met || many.rate >= allowed
	return []report.Row{
		{Work: fmt.Sprintf("A table of %s files, 256 clients", report.Count(b.million()/10)), Measured: small.throughput()},
		report.AtLeast(fmt.Sprintf("A table of %s files", report.Count(b.million())), large.throughput(), large.rate/small.rate, keptShare, "the smaller"),
		{Work: "One table, 256 clients", Measured: one.throughput()},
		spreadRow,
		{Work: "The object store alone, with the machine to itself", Measured: fmt.Sprintf(
			"%s PUTs/s, which at %.2f clients a table allows %s commits/s; 100 tables reach %.0f%% of that",
			report.Number(puts.rate), perPut, report.Number(allowed), 100*many.rate/allowed)},
		many.costRow("100 tables"),
		serverMemoryRow(small, large, one, many),
	}, nil
}

func (b *bench) driveSmallTable(ctx context.Context, server *rig.Server) (sample, error) {
	if err := b.seed(ctx, server, uncompactedTable, b.million()/10); err != nil {
		return sample{}, err
	}
	return b.drive(ctx, server, b.plan(manyClients))
}

// putRate writes objects the size of a small batch, as many at once as a server has workers.
func (b *bench) putRate(ctx context.Context) (s sample, err error) {
	err = b.rig.WithSite(ctx, func(site *rig.Site) error {
		var puts atomic.Int64
		object := make([]byte, 1024)
		start := time.Now()
		workers, ctx := errgroup.WithContext(ctx)
		for range server.Defaults().Workers {
			workers.Go(func() (err error) {
				for err == nil && time.Since(start) < time.Second {
					err = b.rig.Objects.Put(ctx, table.Location{Bucket: site.Bucket, Key: fmt.Sprintf("objects/%d", puts.Add(1))}, object)
				}
				return err
			})
		}
		err := workers.Wait()
		s.rate = float64(puts.Load()) / time.Since(start).Seconds()
		return err
	})
	return s, err
}
