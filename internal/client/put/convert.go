package put

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/merge"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// misfits names the columns of the file, as it was found, that a reader of the table could trip over.
func (f *file) misfits(t *table.Table) []string {
	if t.Schema == nil {
		return nil
	}
	if err := errors.Join(parquet.Fits(f.found.Schema, t.Schema, t.PartitionColumns()), f.found.CheckIDs(t.Schema)); err != nil {
		return append(strings.Split(err.Error(), "\n"), f.found.Quirks...)
	}
	return f.found.Quirks
}

// convert checks the files' values against the table, and points those that do not fit it exactly at copies that do.
func (p *put) convert(ctx context.Context, t *table.Table, files []*file) error {
	for _, f := range files {
		// A copy is for the table as it was before another writer changed it.
		f.rewritten = false
		f.content = f.original
		f.describe(f.found)
	}
	needsValueCheck := func(f *file) bool {
		return t.Schema != nil && !f.wasSplit && read.NeedsValueCheck(f.found.Schema, t.Schema, t.PartitionColumns())
	}
	doubtful := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !needsValueCheck(f) && !p.needsIDs(t, f) && f.misfits(t) == nil })
	return p.eachFile(ctx, "fitting", doubtful, func(ctx context.Context, f *file) error {
		misfits := f.misfits(t)
		if misfits != nil && p.adopting {
			return parquet.BadInputError{Name: f.name(), Err: fmt.Errorf(
				"%s; an adopted file cannot be converted, so put a local copy of it", strings.Join(misfits, "; "))}
		}
		if needsValueCheck(f) {
			if err := read.CheckValues(ctx, f.original, t.Schema, t.ColumnValues(datafile.Partition(f.Partition))); err != nil {
				return err
			}
		}
		// A footer that the library cannot encode again goes the long way too.
		if misfits == nil && (!p.needsIDs(t, f) || f.addIDs(ctx, t) == nil) {
			return nil
		}
		return p.rewrite(ctx, t, f)
	})
}

// needsIDs is true of a file that is uploaded without field ids. Some of Iceberg's readers fail on those.
func (p *put) needsIDs(t *table.Table, f *file) bool {
	return t.Schema != nil && !p.adopting && !f.found.HasIDs()
}

func (f *file) addIDs(ctx context.Context, t *table.Table) error {
	content, err := read.WithIDs(ctx, f.original, t.Schema)
	if err == nil {
		f.content, f.Size = content, content.Size
	}
	return err
}

// rewrite makes a copy with the table's types. It has the file's own columns only, so that a second run uploads the same
// bytes even if the table has grown.
func (p *put) rewrite(ctx context.Context, t *table.Table, f *file) error {
	p.decoders <- struct{}{}
	defer func() { <-p.decoders }()
	options := merge.Options{Schema: typedAs(f.found.Schema, t.Schema), Codec: t.Compaction.Codec, Survey: new(merge.Survey)}
	if _, err := options.Survey.Add(ctx, f.original); err != nil {
		return err
	}
	content, info, err := p.writeTemp(f.name(), func(w io.Writer) (parquet.Info, error) {
		return merge.Files(ctx, []parquet.Input{f.original}, w, options)
	})
	if err != nil {
		return err
	}
	f.content = content
	f.rewritten = true
	f.describe(info)
	return nil
}

// writeTemp makes a file in the scratch folder, which goes by the name of its source.
func (p *put) writeTemp(name string, write func(io.Writer) (parquet.Info, error)) (parquet.Input, parquet.Info, error) {
	temp, err := os.CreateTemp(p.scratch, "")
	if err != nil {
		return parquet.Input{}, parquet.Info{}, fmt.Errorf("converting %s: %w", name, err)
	}
	buffered := bufio.NewWriter(temp)
	info, err := write(buffered)
	err = errors.Join(err, buffered.Flush(), temp.Close())
	written, statErr := os.Stat(temp.Name())
	return parquet.Input{Name: name, Size: info.Size, Open: openLocal(temp.Name(), written)}, info, cmp.Or(err, statErr)
}

// typedAs gives a file's fields the types that the table has for them.
func typedAs(fields, tableFields schema.Schema) schema.Schema {
	typed := make(schema.Schema, len(fields))
	for i, field := range fields {
		wanted, _ := tableFields.Column(field.Name)
		typed[i] = schema.Field{ID: wanted.ID, Name: field.Name, Required: wanted.Required, Type: wanted.Type}
		if field.Type.Kind == schema.Void {
			field.Type = wanted.Type
		}
		typed[i].Type.Fields = typedAs(field.Type.Fields, wanted.Type.Fields)
	}
	return typed
}
