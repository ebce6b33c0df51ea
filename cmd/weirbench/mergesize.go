package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	parquetsample "github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
)

// mergeSize merges files that other writers have encoded well, and the flights in WEIR_TEST_DATA if that is set.
func (b *bench) mergeSize(ctx context.Context) (rows []report.Row, err error) {
	err = b.rig.WithSite(ctx, func(site *rig.Site) error {
		_, err := rig.RunScript[bool](ctx, site, rig.Readers, parquetsample.EncodedScript+`print("true")`, b.folder, fmt.Sprint(pick(b, 400_000, 800)))
		if err != nil {
			return err
		}
		patterns := [][2]string{}
		for _, name := range []string{"repeated-strings", "delta-series", "zstd-polars", "zstd-pyarrow"} {
			patterns = append(patterns, [2]string{name, filepath.Join(b.folder, name, "*")})
		}
		data := os.Getenv("WEIR_TEST_DATA")
		if data != "" {
			patterns = append(patterns, [2]string{"flights", filepath.Join(data, "flights", "*", "*.parquet")})
		}
		for _, pattern := range patterns {
			more, err := b.compareSizes(ctx, site, pattern[0], pattern[1])
			if err != nil {
				return fmt.Errorf("%s: %w", pattern[0], err)
			}
			rows = append(rows, more...)
		}
		return nil
	})
	return rows, err
}

func (b *bench) compareSizes(ctx context.Context, site *rig.Site, name, pattern string) ([]report.Row, error) {
	inputs, err := b.uploadFiles(ctx, objectkey.Location{Bucket: site.Bucket, Key: name + "/"}, pattern)
	if err != nil {
		return nil, err
	}
	weir, duckDB, err := b.compareMerges(ctx, site, inputs)
	if err != nil {
		return nil, err
	}
	var before float64
	for _, file := range inputs.files {
		before += float64(file.Size)
	}
	sizes := fmt.Sprintf("%s bytes became %s; DuckDB's have %s", report.Number(before), report.Number(weir.bytes), report.Number(duckDB.bytes))
	times := report.Millis(weir.seconds) + " against " + report.Millis(duckDB.seconds)
	return []report.Row{
		report.AtMost(name+": size", sizes, weir.bytes/before, 1.1, "the inputs"),
		report.AtMost(name+": time", times, weir.seconds/duckDB.seconds, 0.8, "DuckDB's"),
	}, nil
}

func (b *bench) uploadFiles(ctx context.Context, folder objectkey.Location, pattern string) (mergeInputs, error) {
	inputs := mergeInputs{folder: folder, codec: table.Zstd}
	paths, err := filepath.Glob(pattern)
	if err != nil {
		return inputs, err
	}
	for n, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return inputs, err
		}
		open := func(context.Context) (parquet.Source, error) { return os.Open(path) }
		info, err := read.Inspect(ctx, parquet.Input{Name: path, Size: int64(len(data)), Open: open})
		if err != nil {
			return inputs, err
		}
		file := api.File{Path: fmt.Sprintf("input-%03d.parquet", n), Size: info.Size, Rows: info.Rows}
		inputs.files = append(inputs.files, file)
		inputs.rows += file.Rows
		if err := b.rig.Objects.Put(ctx, folder.Join(file.Path), data); err != nil {
			return inputs, err
		}
	}
	return inputs, nil
}
