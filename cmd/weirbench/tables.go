package main

import (
	"context"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/model/objectkey"
)

const distantPut = 30 * time.Millisecond

func (b *bench) tables(ctx context.Context) ([]report.Row, error) {
	spread := func(tables int) load.Plan {
		plan := b.plan(manyClients)
		plan.Tables = tableNames(tables)
		return plan
	}
	few, many := pick(b, 100, 5), pick(b, 1000, 20)
	var one, hundred, thousand, distantOne, distantHundred sample
	err := b.compare(ctx,
		trial{"one", &one, b.driveCountingPuts(spread(1), 0)},
		trial{"hundred", &hundred, b.driveCountingPuts(spread(few), 0)},
		trial{"thousand", &thousand, b.driveCountingPuts(spread(many), 0)},
		trial{"distant-one", &distantOne, b.driveCountingPuts(spread(1), distantPut)},
		trial{"distant-hundred", &distantHundred, b.driveCountingPuts(spread(few), distantPut)},
	)
	if err != nil {
		return nil, err
	}
	rows := []report.Row{{Work: "One table, 256 clients", Measured: one.throughput()}, {Work: "The same, 30 ms added to every PUT", Measured: distantOne.throughput()}}
	for _, c := range []struct {
		work      string
		got, base sample
		share     float64
	}{{"100 tables", hundred, one, 0.65}, {"100 tables, 30 ms added to every PUT", distantHundred, distantOne, 0.5}, {"1,000 tables", thousand, one, 0.45}} {
		rows = append(rows,
			report.AtLeast(c.work, c.got.throughput(), c.got.rate/c.base.rate, c.share, "one table"),
			report.AtMost(c.work+": PUTs a second", report.Number(c.got.files)+" against "+report.Number(c.base.files), c.got.files/c.base.files, 4, "one table's"))
	}
	return append(rows, hundred.costRow("100 tables"), thousand.costRow("1,000 tables"), serverMemoryRow(hundred, thousand, distantHundred)), nil
}

// driveCountingPuts drives new tables. Its sample's files are the transaction objects written a second.
func (b *bench) driveCountingPuts(plan load.Plan, delay time.Duration) func(context.Context) (sample, error) {
	return func(ctx context.Context) (s sample, err error) {
		err = b.rig.WithSite(ctx, func(site *rig.Site) error {
			if delay > 0 {
				site.DelayPuts(delay)
			}
			server, err := site.Serve(ctx)
			if err != nil {
				return err
			}
			if err := server.CreateTables(ctx, uncompactedTable, plan.Tables...); err != nil {
				return err
			}
			if s, err = b.drive(ctx, server, plan); err != nil {
				return err
			}
			for _, err := range b.rig.Objects.List(ctx, objectkey.Location{Bucket: site.Bucket}, "") {
				if err != nil {
					return err
				}
				s.files += 1 / (plan.Warm + plan.Span).Seconds()
			}
			return nil
		})
		return s, err
	}
}
