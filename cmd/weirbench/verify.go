package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	parquetsample "github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/objectkey"
)

const rowsPerFile = 500

// verify commits real files, which are stored beforehand, with and without their check.
func (b *bench) verify(ctx context.Context) (rows []report.Row, err error) {
	for _, l := range []struct {
		work                       string
		clients, perRequest, files int
	}{
		{"One client", 1, 1, pick(b, 300, 10)},
		{"One commit a request, 256 clients", manyClients, 1, pick(b, 3000, 300)},
		{"100 commits a request, 8 clients", 8, 100, pick(b, 3000, 300)},
	} {
		run := func(settings string, compact bool) func(context.Context) (sample, error) {
			return b.onServer(func(ctx context.Context, server *rig.Server) (sample, error) {
				commits, err := b.storeFiles(ctx, server, settings, l.files)
				if err == nil && compact {
					_, err = server.Compactor(ctx)
				}
				if err != nil {
					return sample{}, err
				}
				return b.commitAll(ctx, server, commits, l.clients, l.perRequest)
			})
		}
		var defaults, on, off sample
		err := b.compare(ctx,
			trial{"defaults", &defaults, run(`"compaction": {}`, true)},
			trial{"checked", &on, run(`"compaction": {"enabled": false}`, false)},
			trial{"unchecked", &off, run(`"compaction": {"enabled": false}, "verifyFiles": false`, false)},
		)
		if err != nil {
			return nil, err
		}
		measured := fmt.Sprintf("%s; %.2f × the %s without", on.throughput(), on.rate/off.rate, off.throughput())
		rows = append(rows, report.Row{Work: l.work, Measured: measured}, on.costRow(l.work),
			report.Row{Work: "The same with all defaults, and a compactor", Measured: defaults.throughput()})
	}
	return rows, nil
}

// storeFiles makes the events table, and returns a commit for each of so many files that it has put there.
func (b *bench) storeFiles(ctx context.Context, server *rig.Server, settings string, files int) ([]api.TableCommit, error) {
	const concurrentPuts = 8
	var data bytes.Buffer
	if err := errors.Join(server.CreateTables(ctx, sampleTable(settings), events), parquetsample.Write(&data, 0, rowsPerFile)); err != nil {
		return nil, err
	}
	var puts errgroup.Group
	puts.SetLimit(concurrentPuts)
	commits := make([]api.TableCommit, files)
	for i := range commits {
		file := api.File{Path: fmt.Sprintf("day=%s/%d.parquet", load.Day(i), i), Size: int64(data.Len()), Rows: rowsPerFile}
		commits[i] = api.TableCommit{Table: events, Add: []api.File{file}}
		puts.Go(func() error {
			return b.rig.Objects.Put(ctx, objectkey.DefaultLocation(server.Site.Bucket, events).Join(file.Path), data.Bytes())
		})
	}
	return commits, puts.Wait()
}

func (b *bench) commitAll(ctx context.Context, server *rig.Server, commits []api.TableCommit, clients, perRequest int) (sample, error) {
	requests := slices.Collect(slices.Chunk(commits, perRequest))
	result := outcome{Result: load.Result{Committed: int64(len(commits)), Latencies: make([]float64, len(requests))}}
	start := time.Now()
	spent, err := b.rig.Spend(server.Process, func() error {
		var sends errgroup.Group
		sends.SetLimit(clients)
		for i, request := range requests {
			sends.Go(func() error {
				sent := time.Now()
				_, err := server.API.CommitAllAndWait(ctx, api.CommitList{Commits: request})
				result.Latencies[i] = time.Since(sent).Seconds()
				return err
			})
		}
		return sends.Wait()
	})
	if err != nil {
		return sample{}, err
	}
	result.spent = spent
	result.Rate = float64(len(commits)) / time.Since(start).Seconds()
	return sampleOf(result), server.CheckRows(ctx, result.Committed*rowsPerFile, events)
}
