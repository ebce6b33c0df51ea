package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

func (b *bench) jobCount() int { return pick(b, 65_536, 2_048) }

func (b *bench) jobs(ctx context.Context) ([]report.Row, error) {
	var unbatched, drained sample
	if err := b.compare(ctx, b.unbatched(&unbatched), trial{"drain", &drained, b.onServer(b.drainJobs)}); err != nil {
		return nil, err
	}
	return []report.Row{
		{Work: "Unbatched (`maxCommits: 1`)", Measured: report.Number(unbatched.rate) + " commits/s"},
		report.AtLeast(fmt.Sprintf("Leasing and completing %s jobs of two files on one table, 1,000 a request", report.Count(b.jobCount())),
			report.Number(drained.rate)+" jobs/s", drained.rate/unbatched.rate, 10, "unbatched"),
		serverMemoryRow(unbatched, drained),
	}, nil
}

// drainJobs plans all jobs first, and times only their leases and results.
func (b *bench) drainJobs(ctx context.Context, server *rig.Server) (s sample, err error) {
	count := int64(b.jobCount())
	if err := b.seed(ctx, server, pairedTable, 2*b.jobCount()); err != nil {
		return s, err
	}
	if _, err := server.Do(ctx, http.MethodPost, "/tables/"+events+"/compactions", "{}"); err != nil {
		return s, err
	}
	m := bulkMerger(server.API)
	err = server.Profile(ctx, b.label, b.span(), func() error {
		start := time.Now()
		return m.beside(ctx, func(ctx context.Context) error {
			err := rig.Await(ctx, "the jobs to finish", 5*time.Millisecond, func() (bool, error) { return m.jobs.Load() >= count, nil })
			s.rate = float64(count) / time.Since(start).Seconds()
			return err
		})
	})
	if err != nil {
		return s, err
	}
	return s, server.CheckFiles(ctx, count, events)
}
