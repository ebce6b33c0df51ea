package main

import (
	"context"
	"fmt"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/internal/test/release"
)

// releaseScenario is no part of all, since it needs the repository's history.
var releaseScenario = scenario{"release", "Commits and rows a second, beside the last release", withRows((*bench).besideRelease)}

func (b *bench) besideRelease(ctx context.Context) ([]report.Row, error) {
	releasedWeir, err := release.Last.Weir(ctx)
	if err != nil {
		return nil, err
	}
	lines, err := b.rowsPlan("json", api.FormatJSON)
	if err != nil {
		return nil, err
	}
	loads := []struct {
		name, work        string
		run               func(context.Context) (sample, error)
		released, current sample
	}{
		{name: "single", work: "One commit a request, 256 clients", run: b.driveNew(uncompactedTable, b.plan(manyClients))},
		{name: "bulk", work: "100 commits a request, 32 clients", run: b.driveNew(uncompactedTable, b.bulkPlan())},
		{name: "lone", work: "One client on an idle table", run: b.driveNew(uncompactedTable, b.plan(1))},
		{name: "defaults", work: "With planning and publishing, 256 clients", run: b.onServer(b.withEverythingOn)},
		{name: "rows", work: "1,000 rows a request, 128 clients", run: b.driveRows(lines, rowsPerRequest)},
		{name: "row", work: "One row a request, 2,000 clients", run: b.driveRows(b.oneRowEach(pick(b, 2000, 50), lines), 1)},
	}
	var trials []trial
	for i := range loads {
		l := &loads[i]
		trials = append(trials,
			trial{l.name + "-released", &l.released, b.withWeir(releasedWeir, l.run)},
			trial{l.name + "-current", &l.current, l.run},
		)
	}
	if err := b.compare(ctx, trials...); err != nil {
		return nil, err
	}
	var rows []report.Row
	for _, l := range loads {
		rows = append(rows,
			report.Row{Work: l.work + ": release " + release.Last.Short(), Measured: l.released.headline() + ", " + l.released.latencies()},
			report.Row{Work: l.work + ": this checkout", Measured: l.current.headline() + ", " + l.current.latencies()},
			report.Row{Work: l.work + ": ratio", Measured: fmt.Sprintf("%.2f × the release", l.current.rate/l.released.rate)},
		)
	}
	return rows, nil
}

// withWeir makes a trial's run measure another weir program.
func (b *bench) withWeir(path string, run func(context.Context) (sample, error)) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		restore := b.rig.UseWeir(path)
		defer restore()
		return run(ctx)
	}
}
