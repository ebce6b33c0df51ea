package filecheck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/objects"
)

const maxDetailBytes = 2000

// Objects is what the checker asks of the object store.
type Objects interface {
	Reader(ctx context.Context, at objectkey.Location) *objects.Reader
}

func invalid(file datafile.File, format string, args ...any) error {
	return fault.Errorf(fault.InvalidFile, "%q %s", file.Path, ident.Clip(fmt.Sprintf(format, args...), maxDetailBytes))
}

// Inspect holds one file against what is said of it, and against the table. Its own faults are fault.InvalidFile. A small
// file takes one request, whose reply also tells the object's size.
func Inspect(ctx context.Context, store Objects, t *table.Table, file datafile.File) (parquet.Info, objects.Info, error) {
	reader := store.Reader(ctx, t.Location.Join(file.Path))
	input := parquet.Input{Name: file.Path, Size: file.Size, Open: func(context.Context) (parquet.Source, error) { return reader, nil }}
	info, err := read.Inspect(ctx, input)
	bad := parquet.BadInputs(err)
	if err != nil && len(bad) == 0 {
		return info, objects.Info{}, fmt.Errorf("checking %q: %w", file.Path, err)
	}
	object, statErr := reader.Stat()
	switch {
	case errors.Is(statErr, fs.ErrNotExist):
		err = invalid(file, "does not exist at %s", t.Location)
	case statErr != nil:
		err = fmt.Errorf("checking %q: %w", file.Path, statErr)
	case object.Size != file.Size:
		err = invalid(file, "has a size of %d bytes, not %d", object.Size, file.Size)
	case len(bad) > 0 && (t.Schema != nil || !errors.Is(err, parquet.ErrNoDeltaSchema)):
		err = invalid(file, "cannot be taken: %v", bad[0].Err)
	default:
		err = checkContent(ctx, t, file, input, info)
	}
	return info, object, err
}

func checkContent(ctx context.Context, t *table.Table, file datafile.File, input parquet.Input, info parquet.Info) error {
	switch {
	case info.Rows != file.Rows:
		return invalid(file, "has %d rows, not %d", info.Rows, file.Rows)
	case t.Schema == nil:
		return nil
	case info.Quirks != nil:
		return invalid(file, "would be misread by some Delta readers (weir put converts it): %s", strings.Join(info.Quirks, "; "))
	}
	if err := parquet.Fits(info.Schema, t.Schema, t.PartitionColumns()); err != nil {
		return invalid(file, "does not fit the table's schema (weir put converts narrower types): %v", err)
	}
	partition := file.Partition.Values()
	// Polars takes a partition column from the folders or the file, and not from the log.
	_, inFolders := datafile.PartitionInPath(file.Path)
	for _, column := range t.PartitionColumns() {
		_, named := inFolders[column]
		if !named && partition[column] != nil && !info.Schema.Has(column) {
			return invalid(file, "has no column %q, and lies in no folder %s=…, so some readers would take it for null", column, column)
		}
	}
	if err := info.CheckIDs(t.Schema); err != nil {
		return invalid(file, "would be misread as Iceberg (weir put converts it): %v", err)
	}
	if err := rows.CheckBounds(t, partition, info.Stats, info.Rows); err != nil {
		return invalid(file, "%v", err)
	}
	if !read.NeedsValueCheck(info.Schema, t.Schema, t.PartitionColumns()) {
		return nil
	}
	err := read.CheckValues(ctx, input, t.Schema, partition)
	bad := parquet.BadInputs(err)
	if len(bad) > 0 {
		return invalid(file, "%v", bad[0].Err)
	}
	return err
}

// CheckFolders refuses a file whose folders name another partition than its own.
func CheckFolders(t *table.Table, file datafile.File) error {
	if t.Schema == nil {
		return nil
	}
	if err := t.CheckFolders(file); err != nil {
		return invalid(file, "%v", err)
	}
	return nil
}
