package main

import (
	"context"
	"fmt"

	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

// keptShare is how much of its rate Weir must keep as a table grows.
const keptShare = 0.7

func (b *bench) scale(ctx context.Context) ([]report.Row, error) {
	var small, large sample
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
	return []report.Row{
		{Work: fmt.Sprintf("A table of %s files, 256 clients", report.Count(b.million()/10)), Measured: small.throughput()},
		report.AtLeast(fmt.Sprintf("A table of %s files", report.Count(b.million())), large.throughput(), large.rate/small.rate, keptShare, "the smaller"),
		serverMemoryRow(small, large),
	}, nil
}

func (b *bench) driveSmallTable(ctx context.Context, server *rig.Server) (sample, error) {
	if err := b.seed(ctx, server, uncompactedTable, b.million()/10); err != nil {
		return sample{}, err
	}
	return b.drive(ctx, server, b.plan(manyClients))
}
