package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

// pairedTable makes a job of every two files, and nothing of the job's output, which is too large to count as small.
const pairedTable = `{"partitionBy": ["day"], "throttle": {"stopFiles": 0},
	"compaction": {"ratio": 1, "minFiles": 2, "maxFiles": 2, "targetBytes": 300000}}`

func (b *bench) latency(ctx context.Context) ([]report.Row, error) {
	alone := b.plan(1)
	alone.Span = time.Second
	var unbatched, idle, pickup sample
	err := b.compare(ctx,
		b.unbatched(&unbatched),
		trial{"idle", &idle, b.driveNew(uncompactedTable, alone)},
		trial{"pickup", &pickup, b.onServer(b.pickups)},
	)
	if err != nil {
		return nil, err
	}
	// A saturated, unbatched table flushes one commit after another.
	flush := 1 / unbatched.rate
	return []report.Row{
		{Work: "An unbatched flush", Measured: report.Millis(flush)},
		report.AtMost("One client on an idle table", idle.latencies(), idle.seconds/flush, 3, "an unbatched flush"),
		report.AtMost("From sending the commit that makes a job, to a parked poller on another replica having it",
			pickup.latencies(), pickup.seconds/idle.seconds, 2, "an idle commit"),
		serverMemoryRow(unbatched, idle, pickup),
	}, nil
}

func (b *bench) pickups(ctx context.Context, writer *rig.Server) (sample, error) {
	const warmUp = 5
	if err := writer.CreateTables(ctx, pairedTable, events); err != nil {
		return sample{}, err
	}
	poller, err := writer.Site.Serve(ctx)
	if err != nil {
		return sample{}, err
	}
	seconds := make([]float64, warmUp+pick(b, 30, 5))
	err = writer.Profile(ctx, b.label, time.Second, func() (err error) {
		for n := 0; n < len(seconds) && err == nil; n++ {
			seconds[n], err = timePickup(ctx, writer, poller, addSeeds(2*n, 2*n+2))
		}
		return err
	})
	if err != nil {
		return sample{}, err
	}
	return timings(seconds[warmUp:]), writer.CheckFiles(ctx, int64(len(seconds)), events)
}

// timePickup parks a poll, sends the commit, and finishes the job that comes of it.
func timePickup(ctx context.Context, writer, poller *rig.Server, commit api.Commit) (seconds float64, err error) {
	var (
		page         api.JobPage
		sent, leased time.Time
	)
	both, working := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		page, err = api.Value(poller.API.LeaseJobsWithResponse(working, nil))
		leased = time.Now()
		return err
	})
	both.Go(func() error {
		if err := poller.AwaitPolls(working, 1); err != nil {
			return err
		}
		sent = time.Now()
		_, err := writer.API.CommitAndWait(working, events, commit)
		return err
	})
	if err := both.Wait(); err != nil {
		return 0, err
	}
	if len(page.Jobs) != 1 {
		return 0, fmt.Errorf("the parked poll got %d jobs instead of one", len(page.Jobs))
	}
	return leased.Sub(sent).Seconds(), bulkMerger(writer.API).complete(ctx, page.Jobs)
}
