package filecheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
	"github.com/weir/weir/internal/model/txlog"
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

// Inspected is what a sound file turns out to be.
type Inspected struct {
	txlog.Observed
	// Unbounded says why its statistics have no bounds, if so.
	Unbounded string
}

// Inspect holds one file against what is said of it, and against the table. Its own faults are fault.InvalidFile. A small
// file takes one request, whose reply also tells the object's size.
func Inspect(ctx context.Context, store Objects, t *table.Table, file datafile.File) (found Inspected, err error) {
	reader, input := inputOf(ctx, store, t, file)
	info, err := read.Inspect(ctx, input)
	bad := parquet.BadInputs(err)
	if err != nil && len(bad) == 0 {
		return found, fmt.Errorf("checking %q: %w", file.Path, err)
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
		found.Observed, err = checkContent(ctx, t, file, input, info)
	}
	found.ETag, found.Unbounded = object.ETag, info.Unbounded
	return found, err
}

func inputOf(ctx context.Context, store Objects, t *table.Table, file datafile.File) (*objects.Reader, parquet.Input) {
	reader := store.Reader(ctx, t.Location.Join(file.Path))
	return reader, parquet.Input{Name: file.Path, Size: file.Size, Types: t.Schema, Open: func(context.Context) (parquet.Source, error) { return reader, nil }}
}

// LastFitting gives the place of the last of some schemas that a file fits. It is -1 for a file that Inspect would refuse with any.
func LastFitting(ctx context.Context, store Objects, t *table.Table, file datafile.File, schemas []schema.Schema) (int, error) {
	_, input := inputOf(ctx, store, t, file)
	info, err := read.Inspect(ctx, input)
	if parquet.BadInputs(err) != nil {
		return -1, nil
	}
	if err != nil {
		return -1, fmt.Errorf("checking %q: %w", file.Path, err)
	}
	for at, columns := range slices.Backward(schemas) {
		if checkColumns(t.Under(info.WithStoredNames(columns), t.SpecOf(file.Partition.Values())), file, info) == nil {
			return at, nil
		}
	}
	return -1, nil
}

func checkContent(ctx context.Context, t *table.Table, file datafile.File, input parquet.Input, info parquet.Info) (observed txlog.Observed, err error) {
	switch {
	case info.Rows != file.Rows:
		return observed, invalid(file, "has %d rows, not %d", info.Rows, file.Rows)
	case t.Schema == nil:
		return txlog.Observed{Stats: info.Stats}, nil
	case info.Quirks != nil:
		return observed, invalid(file, "would be misread by some Delta readers (weir put converts it): %s", strings.Join(info.Quirks, "; "))
	}
	partition := file.Partition.Values()
	under, err := findShape(t, file, partition, info)
	if err != nil {
		return observed, err
	}
	given := under.ColumnValues(partition)
	file.Traits = info.Traits(given)
	lacking := t.CheckTraits(&file)
	if lacking != nil {
		return observed, lacking
	}
	if err := checkValues(ctx, under, file, partition, input, info); err != nil {
		return observed, err
	}
	return txlog.Observed{Stats: info.StatsFor(t, under.Schema, given), Traits: file.Traits}, nil
}

// findShape returns the table with the newest schema that a file fits, since its writer may not know of a change yet. If it fits
// none, the error is about the current one.
func findShape(t *table.Table, file datafile.File, partition datafile.Partition, info parquet.Info) (*table.Table, error) {
	var misfit error
	var shapes []schema.Schema
	for _, columns := range t.Schemas.Shapes(t.Schema) {
		if len(t.Schemas.PhysicalNames) > 0 {
			shapes = append(shapes, t.Schemas.Physical(columns)) // as compactors name them
		}
		shapes = append(shapes, columns)
	}
	for _, columns := range slices.Backward(shapes) {
		if t.Mapped() {
			columns = info.WithStoredNames(columns)
		}
		under := t.Under(columns, t.SpecOf(partition))
		err := checkColumns(under, file, info)
		if err == nil && !slices.ContainsFunc(under.PartitionFields(), func(f transform.Field) bool { return f.Source == "" }) {
			return under, nil
		}
		misfit = cmp.Or(misfit, err)
	}
	return nil, misfit
}

func checkColumns(t *table.Table, file datafile.File, info parquet.Info) error {
	if err := parquet.Fits(info.Schema, t.Schema, t.PartitionColumns()); err != nil {
		return invalid(file, "does not fit the table's schema (weir put converts narrower types): %v", err)
	}
	if err := info.CheckIDs(t.Schema); err != nil {
		return invalid(file, "would be misread as Iceberg (weir put converts it): %v", err)
	}
	return nil
}

func checkValues(ctx context.Context, t *table.Table, file datafile.File, partition datafile.Partition, input parquet.Input, info parquet.Info) error {
	// Polars takes a partition column from the folders or the file, and not from the log.
	_, inFolders := datafile.PartitionInPath(file.Path)
	for _, field := range t.PartitionFields() {
		_, named := inFolders[field.Name]
		if field.Kind == transform.Identity && !named && partition[field.Name] != nil && !info.Schema.Has(field.Source) {
			return invalid(file, "has no column %q, and lies in no folder %s=…, so some readers would take it for null", field.Source, field.Name)
		}
	}
	if err := rows.CheckBounds(t, partition, info.Stats, info.Rows); err != nil {
		return invalid(file, "%v", err)
	}
	if !read.NeedsValueCheck(info.Schema, t.Schema, t.PartitionColumns()) {
		return nil
	}
	err := read.CheckValues(ctx, input, t.Schema, t.ColumnValues(partition))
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
