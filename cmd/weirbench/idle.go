package main

import (
	"context"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/support/loop"
)

func (b *bench) idle(ctx context.Context) (rows []report.Row, err error) {
	err = b.rig.WithSite(ctx, func(site *rig.Site) error {
		server, watch, err := b.meteredServer(ctx, site)
		if err != nil {
			return err
		}
		var costs []idleCost
		names := tableNames(pick(b, 10_000, 200))
		for _, some := range [][]string{names[:99], names[100:]} {
			if err := server.CreateTables(ctx, "{}", some...); err != nil {
				return err
			}
			// AwaitCalm would keep the server busy itself, by asking for so many tables' metrics.
			loop.Sleep(ctx, 3*time.Second)
			costs = append(costs, watch())
		}
		traffic := func(store string, few, many float64) report.Row {
			return report.AtMost("10,000 idle tables: bytes a second to and from "+store, report.Number(many)+" against "+report.Number(few), many/few, 2, "100 tables'")
		}
		rows = []report.Row{traffic("Postgres", costs[0].postgres, costs[1].postgres), traffic("Redis", costs[0].redis, costs[1].redis)}
		return nil
	})
	return rows, err
}
