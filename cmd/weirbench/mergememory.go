package main

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	parquetsample "github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
)

const shapeFiles = 10

// shape is a kind of file that takes much memory to merge.
type shape struct {
	name  string
	rows  int
	write func(w io.Writer, rows int) error
}

// mergeMemory runs each merge once, in a compactor of its own.
func (b *bench) mergeMemory(ctx context.Context) (rows []report.Row, err error) {
	shapes := []shape{
		{"a 1 MB string in each", pick(b, 200, 2), func(w io.Writer, rows int) error { return parquetsample.WriteLongStrings(w, 0, rows) }},
		{"a list of 100,000 numbers in each", pick(b, 130, 2), func(w io.Writer, rows int) error { return parquetsample.WriteLongLists(w, rows, 100_000) }},
		{"2,000 columns", pick(b, 1000, 2), func(w io.Writer, rows int) error { return parquetsample.WriteWide(w, rows, 2000) }},
	}
	err = b.rig.WithSite(ctx, func(site *rig.Site) error {
		for i, s := range shapes {
			inputs, err := b.uploadShape(ctx, objectkey.Location{Bucket: site.Bucket, Key: fmt.Sprintf("shape%d/", i)}, s)
			if err != nil {
				return err
			}
			merged, err := b.mergeWithWeir(ctx, inputs)
			if err != nil {
				return err
			}
			work := fmt.Sprintf("%d files of %d rows, with %s (%s)", shapeFiles, s.rows, s.name, report.Millis(merged.seconds))
			rows = append(rows, report.Memory(work, merged.peakBytes, compactorMemory))
		}
		return nil
	})
	return rows, err
}

func (b *bench) uploadShape(ctx context.Context, folder objectkey.Location, s shape) (mergeInputs, error) {
	inputs := mergeInputs{folder: folder, codec: table.Zstd}
	var data bytes.Buffer
	if err := s.write(&data, s.rows); err != nil {
		return inputs, err
	}
	for n := range shapeFiles {
		file := api.File{Path: fmt.Sprintf("input-%d.parquet", n), Size: int64(data.Len()), Rows: int64(s.rows)}
		inputs.files = append(inputs.files, file)
		if err := b.rig.Objects.Put(ctx, folder.Join(file.Path), data.Bytes()); err != nil {
			return inputs, err
		}
	}
	return inputs, nil
}
