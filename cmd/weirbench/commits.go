package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

func (b *bench) commits(ctx context.Context) ([]report.Row, error) {
	var floor, unbatched, single, bulk, defaults, withStats sample
	described := b.plan(manyClients)
	described.Stats = fileStats(20)
	err := b.compare(ctx,
		trial{"floor", &floor, b.floor},
		trial{"unbatched", &unbatched, b.driveNew(unbatchedTable, b.plan(manyClients))},
		trial{"single", &single, b.driveNew(uncompactedTable, b.plan(manyClients))},
		trial{"bulk", &bulk, b.driveNew(uncompactedTable, b.bulkPlan())},
		trial{"stats", &withStats, b.driveNew(uncompactedTable, described)},
		trial{"defaults", &defaults, b.onServer(b.withEverythingOn)},
	)
	if err != nil {
		return nil, err
	}
	b.bars = append(b.bars,
		report.Bar{Label: "Floor: HTTP and JSON, nothing stored", Rate: floor.rate},
		report.Bar{Label: "Weir, batching off", Rate: unbatched.rate, Weir: true},
		report.Bar{Label: "Weir, one commit a request", Rate: single.rate, Weir: true},
		report.Bar{Label: "Weir, 100 commits a request", Rate: bulk.rate, Weir: true},
	)
	everything := report.AtLeast("With planning, job results (metadata only) and Delta publishing",
		fmt.Sprintf("%s; %.0f%% of versions published by the end", defaults.throughput(), 100*defaults.published),
		defaults.rate/single.rate, 0.75, "one commit a request")
	everything.Met = everything.Met && defaults.published > 0
	return []report.Row{
		{Work: "Floor: parse the commit and store nothing, 256 clients", Measured: floor.throughput()},
		{Work: "Unbatched (`maxCommits: 1`), 256 clients", Measured: unbatched.throughput()},
		report.AtLeast("One commit a request, 256 clients", single.throughput(), single.rate/floor.rate, 0.42, "the floor"),
		report.AtLeast("The gain from batching", report.Number(single.rate)+" against "+report.Number(unbatched.rate),
			single.rate/unbatched.rate, 10, "unbatched"),
		report.AtLeast("100 commits a request, 32 clients", bulk.throughput(), bulk.rate/floor.rate, 2.5, "the floor"),
		{Work: "One a request, with statistics of 20 columns", Measured: withStats.throughput()},
		everything,
		floor.costRow("the floor"), single.costRow("one a request"), bulk.costRow("100 a request"), defaults.costRow("with planning and publishing"),
		serverMemoryRow(unbatched, single, bulk, defaults),
	}, nil
}

// fileStats has bounds and null counts for so many columns, of which half are text. Their names are not sorted.
func fileStats(columns int) string {
	var lower, upper, nulls []string
	for n := range columns {
		format := []string{`"column_%d":%d`, `"column_%d":"value number %d"`}[n%2]
		lower = append(lower, fmt.Sprintf(format, n, 1000+n))
		upper = append(upper, fmt.Sprintf(format, n, 987_654+n))
		nulls = append(nulls, fmt.Sprintf(`"column_%d":%d`, n, n))
	}
	return fmt.Sprintf(`{"minValues":{%s},"maxValues":{%s},"nullCount":{%s}}`, strings.Join(lower, ","), strings.Join(upper, ","), strings.Join(nulls, ","))
}

func (b *bench) bulkPlan() load.Plan {
	plan := b.plan(32)
	plan.PerRequest = 100
	return plan
}

func (b *bench) withEverythingOn(ctx context.Context, server *rig.Server) (sample, error) {
	if err := server.CreateTables(ctx, deltaTable(), events); err != nil {
		return sample{}, err
	}
	result, err := b.sendBeside(ctx, server, bulkMerger(server.API), b.plan(manyClients))
	if err != nil {
		return sample{}, err
	}
	status, err := server.Table(ctx, events)
	s := sampleOf(result)
	s.published = float64(status.PublishedVersion) / float64(status.Version)
	return s, err
}

// sendBeside sends a load to empty tables while m compacts them, and checks the file count that both leave.
func (b *bench) sendBeside(ctx context.Context, server *rig.Server, m *merger, plan load.Plan) (result outcome, err error) {
	err = m.beside(ctx, func(ctx context.Context) (err error) {
		result, err = b.send(ctx, server, plan)
		return err
	})
	switch {
	case err != nil:
		return result, err
	case m.filesSaved() == 0:
		return result, errors.New("no job was finished during the run")
	}
	return result, server.CheckFiles(ctx, result.Committed-m.filesSaved(), plan.Tables...)
}
