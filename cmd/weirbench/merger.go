package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/service/jobs"
	"github.com/weir/weir/internal/support/loop"
)

// merger is a compactor for files that exist only as metadata: it leases jobs and sends their results.
type merger struct {
	conn *api.Conn
	// pollers each lease up to batch jobs at a time, and spend perFile on each input.
	pollers, batch int
	perFile        time.Duration

	// jobs and inputs count what has been committed.
	jobs, inputs atomic.Int64
}

// bulkMerger works as fast as the server lets it.
func bulkMerger(conn *api.Conn) *merger {
	return &merger{conn: conn, pollers: 4, batch: jobs.MaxLeased}
}

// filesSaved is by how much the results have lowered the file count.
func (m *merger) filesSaved() int64 { return m.inputs.Load() - m.jobs.Load() }

// beside merges for as long as work runs. When it returns, every result that was sent has its verdict.
func (m *merger) beside(ctx context.Context, work func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	working, stop := context.WithCancel(ctx)
	for range m.pollers {
		group.Go(func() error {
			for {
				page, err := api.Value(m.conn.LeaseJobsWithResponse(working, &api.LeaseJobsParams{Max: &m.batch}))
				if working.Err() != nil {
					return nil
				}
				if err == nil && len(page.Jobs) > 0 {
					err = m.complete(ctx, page.Jobs)
				}
				if err != nil {
					return err
				}
			}
		})
	}
	group.Go(func() error {
		defer stop()
		return work(ctx)
	})
	return group.Wait()
}

func (m *merger) complete(ctx context.Context, leased []api.Job) error {
	results := make([]api.TableCommit, len(leased))
	inputs := 0
	for i, job := range leased {
		output := api.File{Path: job.OutputPrefix + "0.parquet"}
		for _, input := range job.Inputs {
			output.Size += input.Size
			output.Rows += input.Rows
		}
		results[i] = api.TableCommit{Table: job.Table, Job: &api.JobRef{ID: job.ID, Token: job.Token}, Add: []api.File{output}}
		inputs += len(job.Inputs)
	}
	loop.Sleep(ctx, time.Duration(inputs)*m.perFile)
	receipts, err := m.conn.CommitAllAndWait(ctx, api.CommitList{Commits: results})
	if err != nil {
		return err
	}
	for _, receipt := range receipts {
		if receipt.Status != string(txlog.Committed) {
			return fmt.Errorf("a job's result is %s: %v", receipt.Status, receipt.Error)
		}
	}
	m.jobs.Add(int64(len(leased)))
	m.inputs.Add(int64(inputs))
	return nil
}
