// Package merge rewrites Parquet files as fewer, and sorts their rows if asked.
//
// It never assembles rows: fitting a file to the output is a table lookup for each definition level and a conversion
// for each value.
package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/rowcost"
)

const (
	// minTargetBytes keeps a tiny target from making files that are mostly footer.
	minTargetBytes = 64 << 10
	// maxWrittenFooterBytes leaves a later merge of the output room for its pages.
	maxWrittenFooterBytes = 48 << 20
)

// Options says what a merge should produce.
type Options struct {
	// Schema is the table's. If it is nil, the output has the union of the inputs' own columns and types.
	Schema schema.Schema
	// Partition has the values of the partition columns of Schema. The output has such a column only if an input does.
	Partition datafile.Partition
	// KeepPartitionColumns gives the output those columns in any case.
	KeepPartitionColumns bool
	// Survey, if set, has seen all inputs. The output then keeps their encodings, bloom filters and footer keys.
	Survey *Survey
	Codec  table.Codec
	// SortBy names top-level primitive columns. The order is ascending, with NaN and then null last, and is stable.
	// Without it, rows keep the order of the inputs.
	SortBy []string
	// TempDir is where a large sort spills; empty means the system's.
	TempDir string
	// Progress is told a growing count of rows handled. A sort handles each row more than once.
	Progress func(rowsDone int64)
}

// Files writes the rows of all inputs to out as one file.
// After an error, what was written is useless; [parquet.BadInputs] then lists the inputs that are to blame, if any.
func Files(ctx context.Context, inputs []parquet.Input, out io.Writer, options Options) (parquet.Info, error) {
	files, err := newMerger(options).merge(ctx, inputs, out)
	if err != nil {
		return parquet.Info{}, err
	}
	return files[0], nil
}

// Parts is [Files], but writes files of about targetBytes, end to end. It needs a Survey.
func Parts(ctx context.Context, inputs []parquet.Input, out io.Writer, targetBytes int64, options Options) ([]parquet.Info, error) {
	m := newMerger(options)
	m.footerBytes = maxWrittenFooterBytes
	if targetBytes > 0 {
		m.targetBytes = max(targetBytes, minTargetBytes)
	}
	return m.merge(ctx, inputs, out)
}

func newMerger(options Options) *merger {
	options.Survey = cmp.Or(options.Survey, new(Survey))
	return &merger{options: options, sortLimits: defaultSortLimits, calendar: calendar{survey: options.Survey}}
}

// sink takes the rows of a merge.
type sink interface {
	// Buffer gives the batch to fill before each add.
	Buffer() *parquet.Batch
	add(ctx context.Context, b *parquet.Batch) error
}

type merger struct {
	options     Options
	sortLimits  sortLimits
	root        *parquet.Field     // of the output
	partition   datafile.Partition // empty for an opaque table
	calendar    calendar
	targetBytes int64
	footerBytes int
	bad         []error
	rowsDone    int64
}

func (m *merger) merge(ctx context.Context, inputs []parquet.Input, out io.Writer) ([]parquet.Info, error) {
	inputs, err := m.layOut(ctx, inputs)
	if err != nil || m.root == nil {
		return nil, errors.Join(append(m.bad, err)...)
	}
	w, err := write.New(out, m.root, m.style())
	if err != nil {
		return nil, err
	}
	defer w.Wait() //nolint:errcheck // Its error matters only if Finish is reached, which returns it.
	keys, err := m.sortKeys()
	if err != nil {
		return nil, err
	}
	sorted := &sorter{root: m.root, keys: keys, limits: m.sortLimits, tempDir: m.options.TempDir, progress: m.progress}
	defer sorted.close()
	var rows sink = sorted
	if keys == nil {
		rows = writerSink{w}
	}

	discard := discardSink{parquet.NewBatch(m.root.Leaves())}
	bad, err := read.EachFile(ctx, inputs, read.ForRows, func(f *read.File, spoiled bool) error {
		// After one bad input the rest are only checked, so that one attempt names them all.
		if spoiled || len(m.bad) > 0 {
			return m.copyRows(ctx, f, discard)
		}
		return m.copyRows(ctx, f, rows)
	})
	if err := errors.Join(slices.Concat(m.bad, bad, []error{err})...); err != nil {
		return nil, err
	}
	if err := sorted.flush(ctx, w); err != nil {
		return nil, err
	}
	return w.Finish()
}

// layOut decides the output's columns, and returns the inputs that are not yet known to be bad.
func (m *merger) layOut(ctx context.Context, inputs []parquet.Input) (sound []parquet.Input, err error) {
	if m.options.Schema == nil {
		return m.uniteInputs(ctx, inputs)
	}
	m.partition = m.options.Partition
	// The output of a table with more columns than a file may have leaves out those that no input has.
	tooWide := m.options.Survey.files > 0 && packed.Layout(m.options.Schema).Leaves > rowcost.MaxFileColumns
	columns := slices.DeleteFunc(slices.Clone(m.options.Schema), func(column schema.Field) bool {
		_, inPartition := m.partition[column.Name]
		needed := inPartition && m.options.KeepPartitionColumns || m.options.Survey.has(column.Name)
		return (inPartition || tooWide && !column.Required) && !needed
	})
	faults := columns.Faults("schema")
	if faults != nil {
		return nil, errors.New(strings.Join(faults, "; "))
	}
	m.root = parquet.TableTree(columns)
	return inputs, nil
}

// uniteInputs reads every footer. Where two files conflict, the later is the bad one.
func (m *merger) uniteInputs(ctx context.Context, inputs []parquet.Input) (sound []parquet.Input, err error) {
	if len(inputs) == 0 {
		return nil, errors.New("a merge needs a schema or at least one input")
	}
	m.bad, err = read.EachFile(ctx, inputs, read.ForFooter, func(f *read.File, _ bool) error {
		united, err := parquet.Unite(cmp.Or(m.root, f.Root), f.Root, "")
		if err == nil {
			err = checkUnion(united)
		}
		if err == nil {
			m.root = united
			sound = append(sound, f.Input)
		}
		return f.Blame(err)
	})
	if m.root != nil {
		m.root.Place(0)
	}
	return sound, err
}

// checkUnion holds the columns of all inputs so far against the limits of one file.
func checkUnion(root *parquet.Field) error {
	pathBytes := 0
	root.Each("", func(path string, _ *parquet.Field) { pathBytes += len(path) })
	if pathBytes > parquet.MaxPathBytes {
		return parquet.ErrLargeSchema
	}
	return parquet.CheckWidth(len(root.Leaves()))
}

// sortKeys leaves out a partition column, and one that no input has: each is the same in every row.
func (m *merger) sortKeys() (keys []*parquet.Field, err error) {
	for _, name := range m.options.SortBy {
		column := m.root.Child(name)
		switch {
		case column != nil && !column.Stored.Nested():
			keys = append(keys, column)
		case column != nil:
			return nil, fmt.Errorf("cannot sort by column %q of type %v", name, column)
		case m.options.Schema != nil && !m.options.Schema.Has(name):
			return nil, fmt.Errorf("cannot sort: %w", parquet.UnknownColumn(name))
		}
	}
	return keys, nil
}

func (m *merger) copyRows(ctx context.Context, f *read.File, to sink) error {
	reader, err := read.NewReader(f, m.root, m.partition, min(parquet.BatchBytes, m.sortLimits.bufferBytes))
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		b := to.Buffer()
		err := reader.Read(b)
		if err != nil || b.Rows == 0 {
			return err
		}
		if err := m.calendar.watch(reader, b); err != nil {
			return err
		}
		m.progress(b.Rows)
		if err := to.add(ctx, b); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (m *merger) progress(rows int) {
	m.rowsDone += int64(rows)
	if m.options.Progress != nil {
		m.options.Progress(m.rowsDone)
	}
}

func (m *merger) style() write.Style {
	s := write.NewStyle(m.options.Codec)
	s.Inputs = m.options.Survey.inputs
	s.TargetBytes = m.targetBytes
	s.FooterBytes = m.footerBytes
	s.Keys = func() map[string]string {
		keys := m.options.Survey.keysFor(m.root)
		m.calendar.mark(keys)
		return keys
	}
	return s
}

// writerSink passes rows on as they come.
type writerSink struct{ *write.Writer }

func (s writerSink) add(context.Context, *parquet.Batch) error { return s.Write() }

// discardSink takes rows that are read only to check them.
type discardSink struct{ scratch *parquet.Batch }

func (s discardSink) Buffer() *parquet.Batch { return s.scratch }

func (discardSink) add(context.Context, *parquet.Batch) error { return nil }
