package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/core/table"
	parquetsample "github.com/weir/weir/internal/format/parquet/sample"
)

const (
	mergeFiles      = 100
	compactorMemory = 512e6
)

// mergeInputs are real files in a folder of their own, which every run reads anew.
type mergeInputs struct {
	folder table.Location
	files  []api.File
	rows   int64
}

func (b *bench) merge(ctx context.Context) (rows []report.Row, err error) {
	python, err := rig.FindPython("readers")
	if err != nil {
		return nil, err
	}
	fileRows := pick(b, 30_000, 300)
	var weir, duckDB, tenfold sample
	err = b.rig.WithSite(ctx, func(site *rig.Site) error {
		inputs, err := b.uploadInputs(ctx, table.Location{Bucket: site.Bucket, Key: "usual/"}, fileRows)
		if err != nil {
			return err
		}
		err = b.compare(ctx,
			trial{"weir", &weir, func(ctx context.Context) (sample, error) { return b.mergeWithWeir(ctx, inputs) }},
			trial{"duckdb", &duckDB, func(ctx context.Context) (sample, error) { return mergeWithDuckDB(ctx, site, python, inputs) }},
		)
		if err != nil {
			return err
		}
		inputs, err = b.uploadInputs(ctx, table.Location{Bucket: site.Bucket, Key: "tenfold/"}, 10*fileRows)
		if err == nil {
			tenfold, err = b.mergeWithWeir(ctx, inputs)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return []report.Row{
		{Work: fmt.Sprintf("DuckDB's `COPY` of %d files and %s rows, Snappy", mergeFiles, report.Count(mergeFiles*fileRows)),
			Measured: report.Millis(duckDB.seconds) + ", " + report.Megabytes(duckDB.peakBytes)},
		report.AtMost("`weir compactor`, from committing the inputs until the result is committed",
			report.Millis(weir.seconds), weir.seconds/duckDB.seconds, 1.5, "DuckDB's time"),
		report.Memory("Peak compactor memory", weir.peakBytes, compactorMemory),
		report.Memory(fmt.Sprintf("The same at ten times the rows (one run, of %s)", report.Millis(tenfold.seconds)), tenfold.peakBytes, compactorMemory),
	}, nil
}

func (b *bench) uploadInputs(ctx context.Context, folder table.Location, fileRows int) (mergeInputs, error) {
	inputs := mergeInputs{folder: folder, files: make([]api.File, mergeFiles), rows: int64(mergeFiles * fileRows)}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.NumCPU())
	for n := range mergeFiles {
		group.Go(func() error {
			var data bytes.Buffer
			if err := parquetsample.Write(&data, int64(n*fileRows), fileRows); err != nil {
				return err
			}
			inputs.files[n] = api.File{Path: fmt.Sprintf("input-%03d.parquet", n), Size: int64(data.Len()), Rows: int64(fileRows)}
			return b.rig.Objects.Put(ctx, folder.Join(inputs.files[n].Path), data.Bytes())
		})
	}
	return inputs, group.Wait()
}

// mergeWithWeir adopts the inputs into a new table, whose settings make one job of them. The peak is the compactor's.
func (b *bench) mergeWithWeir(ctx context.Context, inputs mergeInputs) (s sample, err error) {
	err = b.rig.WithServer(ctx, func(server *rig.Server) error {
		settings := fmt.Sprintf(`{"location": %q, "compaction": {"minFiles": %d, "targetBytes": %d}}`, inputs.folder, len(inputs.files), int64(1)<<40)
		if err := server.CreateTables(ctx, settings, events); err != nil {
			return err
		}
		compactor, err := server.Compactor(ctx)
		if err != nil {
			return err
		}
		if err := server.AwaitPolls(ctx, 1); err != nil {
			return err
		}
		start := time.Now()
		receipt, err := server.API.CommitAndWait(ctx, events, api.Commit{Add: inputs.files})
		if err != nil {
			return err
		}
		err = rig.Await(ctx, "the merge", 0, func() (bool, error) {
			page, err := api.Value(server.API.ReadLogWithResponse(ctx, events, &api.ReadLogParams{After: &receipt.Version}))
			return len(page.Entries) > 0, err
		})
		if err != nil {
			return err
		}
		s = sample{seconds: time.Since(start).Seconds(), peakBytes: rig.PeakBytes(compactor)}
		// The server takes a result only if it has as many rows as the inputs.
		return server.CheckFiles(ctx, 1, events)
	})
	return s, err
}

func mergeWithDuckDB(ctx context.Context, site *rig.Site, python rig.Python, inputs mergeInputs) (sample, error) {
	type outcome struct {
		Seconds, PeakBytes float64
		Rows               int64
	}
	copied, err := rig.RunScript[outcome](ctx, site, python, commonScript+duckDBCopyScript,
		inputs.folder.Join("input-*.parquet").String(), inputs.folder.Join("duckdb.parquet").String())
	if err == nil && copied.Rows != inputs.rows {
		err = fmt.Errorf("copied %d rows of %d", copied.Rows, inputs.rows)
	}
	return sample{seconds: copied.Seconds, peakBytes: cmp.Or(copied.PeakBytes, math.NaN())}, err
}
