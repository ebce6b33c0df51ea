package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/core/schema"
)

const batchBytes = 4 << 20

// MergeOptions says what a merge should produce.
type MergeOptions struct {
	// Schema is the table's. If it is nil, the output has the union of the inputs' own columns and types.
	Schema schema.Schema
	// PartitionBy names the columns of Schema that are left out of the output, since the log holds their values.
	PartitionBy []string
	// SortBy names top-level primitive columns. The order is ascending, with NaN and then null last, and is stable.
	// Without it, rows keep the order of the inputs.
	SortBy []string
	// TempDir is where a large sort spills; empty means the system's.
	TempDir string
	// Progress is told a growing count of rows handled. A sort handles each row more than once.
	Progress func(rowsDone int64)
}

// Merge writes the rows of all inputs to out as one Snappy-compressed file.
// After an error, what was written is useless; [BadInputs] then lists the inputs that are to blame, if any.
func Merge(ctx context.Context, inputs []Input, out io.Writer, options MergeOptions) (Info, error) {
	m := &merger{options: options, sortLimits: defaultSortLimits}
	return m.merge(ctx, inputs, out)
}

// sink takes the rows of a merge.
type sink interface {
	// buffer gives the batch to fill before each add.
	buffer() *batch
	add(ctx context.Context, b *batch) error
}

type merger struct {
	options    MergeOptions
	sortLimits sortLimits
	root       *field   // of the output
	ignore     []string // columns of the inputs that the output leaves out
	bad        []error
	rowsDone   int64
}

func (m *merger) merge(ctx context.Context, inputs []Input, out io.Writer) (Info, error) {
	inputs, err := m.layOut(ctx, inputs)
	if err != nil || m.root == nil {
		return Info{}, errors.Join(append(m.bad, err)...)
	}
	w, err := newOutputWriter(out, m.root)
	if err != nil {
		return Info{}, err
	}
	defer w.wait() //nolint:errcheck // Its error matters only if finish is reached, which returns it.
	keys, err := m.sortKeys()
	if err != nil {
		return Info{}, err
	}
	sorted := &sorter{root: m.root, keys: keys, limits: m.sortLimits, tempDir: m.options.TempDir, progress: m.progress}
	defer sorted.close()
	var rows sink = sorted
	if keys == nil {
		rows = writerSink{w}
	}

	discard := discardSink{newBatch(m.root.leaves())}
	bad, err := eachFile(ctx, inputs, openRows, func(f *inputFile, spoiled bool) error {
		// After one bad input the rest are only checked, so that one attempt names them all.
		if spoiled || len(m.bad) > 0 {
			return m.copyRows(ctx, f, discard)
		}
		return m.copyRows(ctx, f, rows)
	})
	if err := errors.Join(slices.Concat(m.bad, bad, []error{err})...); err != nil {
		return Info{}, err
	}
	if err := sorted.flush(ctx, w); err != nil {
		return Info{}, err
	}
	return m.finish(w)
}

// layOut decides the output's columns, and returns the inputs that are not yet known to be bad.
func (m *merger) layOut(ctx context.Context, inputs []Input) (sound []Input, err error) {
	if m.options.Schema == nil {
		return m.uniteInputs(ctx, inputs)
	}
	columns := withoutColumns(m.options.Schema, m.options.PartitionBy)
	faults := columns.Faults("schema")
	if faults != nil {
		return nil, errors.New(strings.Join(faults, "; "))
	}
	m.root = deltaField("", schema.Type{Name: schema.Struct, Fields: columns})
	m.ignore = m.options.PartitionBy
	m.root.required = true
	m.root.place(0)
	return inputs, nil
}

// uniteInputs reads every footer. Where two files conflict, the later is the bad one.
func (m *merger) uniteInputs(ctx context.Context, inputs []Input) (sound []Input, err error) {
	if len(inputs) == 0 {
		return nil, errors.New("a merge needs a schema or at least one input")
	}
	m.bad, err = eachFile(ctx, inputs, openFooter, func(f *inputFile, _ bool) error {
		united, err := unite(cmp.Or(m.root, f.root), f.root, "")
		if err == nil {
			m.root = united
			sound = append(sound, f.input)
		}
		return f.blame(err)
	})
	if m.root != nil {
		m.root.place(0)
	}
	return sound, err
}

// sortKeys leaves out a partition column, and one that no input has: each is the same in every row.
func (m *merger) sortKeys() (keys []*field, err error) {
	for _, name := range m.options.SortBy {
		column := m.root.child(name)
		switch {
		case column != nil && column.shape == shapeLeaf:
			keys = append(keys, column)
		case column != nil:
			return nil, fmt.Errorf("cannot sort by column %q of type %v", name, column)
		case m.options.Schema != nil && !slices.Contains(m.options.PartitionBy, name):
			return nil, fmt.Errorf("cannot sort: %w", unknownColumn(name))
		}
	}
	return keys, nil
}

func (m *merger) copyRows(ctx context.Context, f *inputFile, to sink) error {
	reader, err := newRowReader(f, m.root, m.ignore, min(batchBytes, m.sortLimits.bufferBytes))
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		b := to.buffer()
		err := reader.read(b)
		if err != nil || b.rows == 0 {
			return err
		}
		m.progress(b.rows)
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

func (m *merger) finish(w *writer) (Info, error) {
	footer, err := w.finish()
	if err != nil {
		return Info{}, err
	}
	info := Info{Rows: footer.NumRows, NeedsRewrite: m.root.contains((*field).needsRewrite)}
	info.Schema, _ = deltaSchema(m.root) // An opaque table's file need not have one.
	info.Stats, err = deltaStats(footer, m.root, w.hasNaN)
	return info, err
}

// writerSink passes rows on as they come.
type writerSink struct{ *writer }

func (s writerSink) add(context.Context, *batch) error { return s.write() }

// discardSink takes rows that are read only to check them.
type discardSink struct{ scratch *batch }

func (s discardSink) buffer() *batch { return s.scratch }

func (discardSink) add(context.Context, *batch) error { return nil }
