package put

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/internal/client/put/resume"
	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/merge"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// This file finds the rows of a Delta table.

// findDelta lists the live files of a Delta table. Each gets a path that lies in the folders of its partition.
func (p *put) findDelta(ctx context.Context, from folder) (files []*file, err error) {
	names, err := from.list(ctx, path.Clean(delta.Folder), maxListed)
	if err != nil {
		return nil, err
	}
	p.sourceFolder = from
	p.source, err = delta.ReadSource(ctx, names, func(name string) ([]byte, error) { return readPart(ctx, from, delta.Folder+name, 0, math.MaxInt64) })
	if err != nil {
		return nil, fmt.Errorf("the Delta table %s cannot be put: %w", from, err)
	}
	for _, live := range p.source.Files {
		f, err := from.file(ctx, live.Path)
		if err != nil {
			return nil, fmt.Errorf("the Delta table %s lacks one of its live files: %w", from, err)
		}
		f.Path, f.vector = p.pathInPartition(live), live.Vector
		files = append(files, f)
	}
	return files, nil
}

// pathInPartition is the path under which a file of the Delta table is put.
func (p *put) pathInPartition(f delta.SourceFile) string {
	_, inPath := datafile.PartitionInPath(f.Path)
	if inPath.Key() == f.Partition {
		return pathWithVector(f)
	}
	layout := table.Table{Settings: table.Settings{PartitionBy: p.source.PartitionBy}}
	return layout.Folder(f.Partition.Values()) + path.Base(pathWithVector(f))
}

// pathWithVector differs for each of a file's deletion vectors, so that a later run can tell which rows were put.
func pathWithVector(f delta.SourceFile) string {
	const digits = 12
	if f.Vector.ID() == "" {
		return f.Path
	}
	return strings.TrimSuffix(f.Path, ".parquet") + ".live-" + ident.Digest([]byte(f.Vector.ID()))[:digits] + ".parquet"
}

// checkSourceUnchanged refuses a Delta table that has replaced or deleted files, or rows of them, since they were put.
func (p *put) checkSourceUnchanged(ctx context.Context, files []*file) error {
	if p.source == nil || p.table.Version == 0 {
		return nil
	}
	var gone []*file
	for _, removed := range p.source.Removed {
		// A checkpoint need not tell a removed file's partition, so its own path is tried too.
		gone = append(gone, newFile(pathWithVector(removed), parquet.Input{}), newFile(p.pathInPartition(removed), parquet.Input{}))
	}
	// The log may have forgotten that a file once had no vector.
	for _, live := range p.source.Files {
		if live.Vector.ID() != "" {
			live.Vector = delta.SourceVector{}
			gone = append(gone, newFile(p.pathInPartition(live), parquet.Input{}))
		}
	}
	if gone == nil {
		return nil
	}
	slices.SortFunc(gone, byPath)
	// If the live files are split, so were these, and their parts have other paths.
	gone[0].needsSplit = slices.ContainsFunc(files, func(f *file) bool { return f.needsSplit })
	h, err := p.readHistory(ctx, gone)
	if err != nil {
		return err
	}
	copies, loads := h.Copies(resume.LoadID{}), resume.LoadsByKey(h, resume.LoadID{})
	for _, f := range gone {
		isCopied := slices.ContainsFunc(copies[f.Path], func(t *resume.Trace) bool { return t.Presence() != resume.Absent })
		if isCopied || slices.ContainsFunc(loads[f.nameKey()], (*resume.Load).HasRows) {
			return fmt.Errorf("the Delta table has removed %q, or rows of it, since it was put, so putting it again could double rows: name a new table", f.Path)
		}
	}
	return nil
}

// extract points the files that have a deletion vector or column mapping at copies which have just their live rows, under the
// table's names. All later steps then treat those like any other file.
func (p *put) extract(ctx context.Context, files []*file) error {
	if p.source == nil {
		return nil
	}
	// The folders give the partition columns, and no file stores a column without a type.
	columns := slices.DeleteFunc(slices.Clone(p.source.Schema), func(c schema.Field) bool {
		return slices.Contains(p.source.PartitionBy, c.Name) || c.Type.Kind == schema.Void
	})
	affected := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !p.source.Mapped && f.vector.ID() == "" })
	return p.eachFile(ctx, "extracting", affected, func(ctx context.Context, f *file) error { return p.extractFile(ctx, f, columns) })
}

func (p *put) extractFile(ctx context.Context, f *file, columns schema.Schema) error {
	p.decoders <- struct{}{}
	defer func() { <-p.decoders }()
	in := f.original
	in.Mapping, in.HasDropped = &parquet.Mapping{Columns: p.source.Schema, Stored: p.source.Stored, ByID: p.source.ByID}, true
	options := merge.Options{Schema: columns, Codec: p.table.Compaction.Codec, Survey: new(merge.Survey)}
	rows, err := options.Survey.Add(ctx, in)
	if err != nil {
		return err
	}
	if in.Skip, err = p.deletedRows(ctx, f.vector, rows); err != nil {
		return cmp.Or(ctx.Err(), error(parquet.BadInputError{Name: f.name(), Err: err}))
	}
	f.original, _, err = p.writeTemp(f.name(), func(w io.Writer) (parquet.Info, error) {
		return merge.Files(ctx, []parquet.Input{in}, w, options)
	})
	f.content, f.extracted = f.original, true
	return err
}

// deletedRows reads the vector of a file with so many rows. It gives nil if there is none.
func (p *put) deletedRows(ctx context.Context, v delta.SourceVector, rows int64) (*roaring64.Bitmap, error) {
	if v.ID() == "" {
		return nil, nil
	}
	return v.Read(rows, p.sourceFolder.below, func(path string, offset, length int64) ([]byte, error) {
		return readPart(ctx, p.sourceFolder, path, offset, length)
	})
}
