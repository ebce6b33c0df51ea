package main

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	parquetsample "github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
)

const (
	mergeFiles      = 100
	compactorMemory = 512e6
)

// mergeInputs are real files in a folder of their own, which every run reads anew.
type mergeInputs struct {
	folder objectkey.Location
	files  []api.File
	rows   int64
	codec  table.Codec
}

func (b *bench) merge(ctx context.Context) (rows []report.Row, err error) {
	fileRows := pick(b, 30_000, 300)
	err = b.rig.WithSite(ctx, func(site *rig.Site) error {
		inputs, err := b.uploadInputs(ctx, objectkey.Location{Bucket: site.Bucket, Key: "usual/"}, fileRows)
		if err != nil {
			return err
		}
		for _, codec := range []table.Codec{table.Zstd, table.Snappy} {
			inputs.codec = codec
			weir, duckDB, err := b.compareMerges(ctx, site, inputs)
			if err != nil {
				return err
			}
			work := fmt.Sprintf("%d files and %s rows, to %s", mergeFiles, report.Count(inputs.rows), codec)
			times := report.Millis(weir.seconds) + " against " + report.Millis(duckDB.seconds)
			rows = append(rows,
				report.AtMost(work, times, weir.seconds/duckDB.seconds, 0.8, "DuckDB's time"),
				report.Memory("Peak compactor memory", weir.peakBytes, compactorMemory))
		}
		inputs, err = b.uploadInputs(ctx, objectkey.Location{Bucket: site.Bucket, Key: "tenfold/"}, 10*fileRows)
		if err != nil {
			return err
		}
		tenfold, err := b.mergeWithWeir(ctx, inputs)
		work := fmt.Sprintf("The same at ten times the rows, to zstd (one run, of %s)", report.Millis(tenfold.seconds))
		rows = append(rows, report.Memory(work, tenfold.peakBytes, compactorMemory))
		return err
	})
	return rows, err
}

// compareMerges times Weir from committing the inputs until the result is committed, and DuckDB's COPY.
func (b *bench) compareMerges(ctx context.Context, site *rig.Site, inputs mergeInputs) (weir, duckDB sample, err error) {
	err = b.compare(ctx,
		trial{"weir", &weir, func(ctx context.Context) (sample, error) { return b.mergeWithWeir(ctx, inputs) }},
		trial{"duckdb", &duckDB, func(ctx context.Context) (sample, error) { return b.mergeWithDuckDB(ctx, site, inputs) }},
	)
	return weir, duckDB, err
}

func (b *bench) uploadInputs(ctx context.Context, folder objectkey.Location, fileRows int) (mergeInputs, error) {
	inputs := mergeInputs{folder: folder, files: make([]api.File, mergeFiles), rows: int64(mergeFiles * fileRows), codec: table.Zstd}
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
		settings := fmt.Sprintf(`{"location": %q, "compaction": {"minFiles": %d, "maxFiles": %[2]d, "targetBytes": %d, "codec": %q}}`,
			inputs.folder, len(inputs.files), int64(1)<<40, inputs.codec)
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
		merged, err := server.Table(ctx, events)
		if err != nil {
			return err
		}
		s.bytes = float64(merged.Bytes)
		// The server takes a result only if it has as many rows as the inputs.
		return server.CheckFiles(ctx, 1, events)
	})
	return s, err
}

func (b *bench) mergeWithDuckDB(ctx context.Context, site *rig.Site, inputs mergeInputs) (sample, error) {
	return b.copyWithDuckDB(ctx, site, inputs.folder.Join("input-*.parquet").String(), inputs.folder.Join("duckdb.parquet"), inputs.codec, inputs.rows)
}
