package main

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/support/loop"
)

const (
	// pollWait keeps polls parked for longer than the scenario takes.
	pollWait     = "300"
	bytesPerPoll = 50e3
	// timerSlack allows for a periodic sweep that falls into one window and not the other.
	timerSlack = 1.1
)

// idleCost is what a server uses while nothing happens. Traffic is in bytes a second, both ways.
type idleCost struct{ residentBytes, postgres, redis float64 }

func (b *bench) polls(ctx context.Context) ([]report.Row, error) {
	count := pick(b, 10_000, 500)
	var without, with idleCost
	err := b.rig.WithSite(ctx, func(site *rig.Site) error {
		server, watch, err := b.meteredServer(ctx, site)
		if err != nil {
			return err
		}
		without = watch()
		for n := range count {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", server.Addr())
			if err != nil {
				return fmt.Errorf("poll %d (is the limit on open files too low?): %w", n, err)
			}
			defer conn.Close()
			if _, err := fmt.Fprintf(conn, "GET /jobs?worker=poller%d&wait=%s HTTP/1.1\r\nHost: %s\r\n\r\n", n, pollWait, server.Addr()); err != nil {
				return err
			}
		}
		if err := server.AwaitPolls(ctx, count); err != nil {
			return err
		}
		with = watch()
		return server.AwaitPolls(ctx, count) // none may have left meanwhile
	})
	if err != nil {
		return nil, err
	}
	each := (with.residentBytes - without.residentBytes) / float64(count)
	traffic := func(store string, with, without float64) report.Row {
		return report.Row{
			Work: "Traffic to " + store, Target: "no more than with none (10% allowed for timers)", Met: with <= timerSlack*without,
			Measured: fmt.Sprintf("%s bytes/s, against %s with none", report.Number(with), report.Number(without)),
		}
	}
	return []report.Row{
		{Work: fmt.Sprintf("Server memory for each of %s parked polls", report.Count(count)), Target: "at most 50 KB", Met: each <= bytesPerPoll,
			Measured: fmt.Sprintf("%s KB: from %s to %s", report.Number(each/1e3), report.Megabytes(without.residentBytes), report.Megabytes(with.residentBytes))},
		traffic("Postgres", with.postgres, without.postgres),
		traffic("Redis", with.redis, without.redis),
	}, nil
}

// meteredServer starts a server with one table. Its second result watches the server for a while.
func (b *bench) meteredServer(ctx context.Context, site *rig.Site) (*rig.Server, func() idleCost, error) {
	postgres, err := site.Meter(&site.PostgresURL)
	if err != nil {
		return nil, nil, err
	}
	redis, err := site.Meter(&site.RedisURL)
	if err != nil {
		return nil, nil, err
	}
	server, err := site.Serve(ctx, "--max-wait", pollWait)
	if err != nil {
		return nil, nil, err
	}
	if err := server.CreateTables(ctx, "{}", events); err != nil {
		return nil, nil, err
	}
	window := pick(b, 10*time.Second, 2*time.Second)
	watch := func() idleCost {
		postgres.Store(0)
		redis.Store(0)
		loop.Sleep(ctx, window)
		return idleCost{rig.ResidentBytes(server.Process), float64(postgres.Load()) / window.Seconds(), float64(redis.Load()) / window.Seconds()}
	}
	// Start-up traffic would raise the figure that the polls are held to.
	return server, watch, server.AwaitCalm(ctx)
}
