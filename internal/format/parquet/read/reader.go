package read

import (
	"context"
	"errors"
	"fmt"
	"math"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
)

const (
	// A dictionary hides how large rows are, so the first batch is small and the next go by what was seen.
	firstBatchRows = 128
	// Rows can be far larger than those before them. So a column of strings or lists also ends a batch, once it holds
	// its share of this many times the batch's size.
	batchSlack = 4
)

var (
	errFewerRows = errors.New("it has fewer rows than the footer says")
	errMoreRows  = errors.New("it has more rows than the footer says")
	errNull      = errors.New("it has a null, but is not nullable")
	errBadLevels = errors.New("its levels do not match its values")
)

// Reader reads a file's rows in the output's layout.
type Reader struct {
	File        *File
	columns     []columnReader
	batchBytes  int
	batchRows   int
	maxRowBytes int
	nextGroup   int
	rowsLeft    int64 // in the current row group
	// position is that of the next row in the file. unfiltered takes a batch that has rows to skip.
	position   uint64
	unfiltered *parquet.Batch
}

// NewReader reads f as batches of out's leaves. Columns of the partition get its values.
func NewReader(f *File, out *parquet.Field, partition datafile.Partition, batchBytes int) (*Reader, error) {
	if err := parquet.CheckWidth(len(out.Leaves())); err != nil {
		return nil, f.Blame(err)
	}
	routes, err := findRoutes(f, out, partition)
	if err != nil {
		return nil, f.Blame(err)
	}
	r := &Reader{File: f, columns: make([]columnReader, len(routes)), batchBytes: batchBytes, batchRows: firstBatchRows, maxRowBytes: packed.MaxRowBytes}
	varying := 0
	for _, route := range routes {
		if route.source != nil && variesInSize(route.source) {
			varying++
		}
	}
	for i, route := range routes {
		c := &r.columns[i]
		c.route = route
		c.maxBytes = math.MaxInt
		if route.source == nil {
			continue
		}
		c.pending = parquet.NewColumn(route.source)
		if variesInSize(route.source) {
			c.maxBytes = batchSlack * batchBytes / max(2, varying)
		}
	}
	return r, nil
}

// Origin gives the file's leaf whose values fill a column of the output, or nil, and the column's path.
func (r *Reader) Origin(column int) (leaf *parquet.Field, path string) {
	c := &r.columns[column]
	if c.convert == nil {
		return nil, c.path
	}
	return c.source, c.path
}

// NewSpillReader reads a file that this program wrote from root. It sets no limits: the rows have passed them once.
func NewSpillReader(ctx context.Context, in parquet.Input, root *parquet.Field, batchBytes int) (*Reader, error) {
	f, err := openFile(ctx, in, access{readAhead: footerReadBytes, limitBytes: math.MaxInt64})
	if err != nil {
		return nil, err
	}
	f.Root = root // The footer alone may not tell a duration from an integer.
	r, err := NewReader(f, root, nil, batchBytes)
	if err != nil {
		return nil, err
	}
	r.maxRowBytes = math.MaxInt
	return r, nil
}

// variesInSize reports whether a row of a leaf can take more than a few bytes.
func variesInSize(f *parquet.Field) bool {
	const maxNumberBytes = 32
	return f.Repeats > 0 || f.Stored.Physical == pq.Types.ByteArray || f.Stored.Length > maxNumberBytes
}

// Read fills b with the next rows. At the end of the file it leaves b.rows at zero.
func (r *Reader) Read(b *parquet.Batch) error {
	skip := r.File.Input.Skip
	if skip == nil {
		return r.readAll(b)
	}
	if r.unfiltered == nil {
		r.unfiltered = &parquet.Batch{}
		for _, c := range b.Columns {
			r.unfiltered.Columns = append(r.unfiltered.Columns, parquet.NewColumn(c.Leaf))
		}
	}
	var kept []parquet.RowRef
	for len(kept) == 0 {
		err := r.readAll(r.unfiltered)
		if err != nil || r.unfiltered.Rows == 0 {
			b.Rows = 0
			return err
		}
		first := r.position - uint64(r.unfiltered.Rows)
		for row := range r.unfiltered.Rows {
			if !skip.Contains(first + uint64(row)) {
				kept = append(kept, parquet.RowRef{Row: int32(row)})
			}
		}
	}
	for _, c := range r.unfiltered.Columns {
		c.Index()
	}
	return b.Gather([]*parquet.Batch{r.unfiltered}, kept)
}

// skipsAll reports whether none of the next rows is wanted.
func (r *Reader) skipsAll(rows int64) bool {
	skip := r.File.Input.Skip
	return skip != nil && skip.Contains(r.position) && skip.Rank(r.position+uint64(rows)-1)-skip.Rank(r.position) == uint64(rows)-1
}

func (r *Reader) readAll(b *parquet.Batch) error {
	b.Rows = 0
	err := parquet.Guarded(r.advance)
	if err != nil || r.rowsLeft == 0 {
		return r.File.Blame(err)
	}
	rows := int(min(r.rowsLeft, int64(r.batchRows)))
	if err := r.eachColumn(rows, func(i int) error { return r.columns[i].decodeRows(rows) }); err != nil {
		return err
	}
	if rows, err = r.rowsThatFit(rows); err != nil {
		return r.File.Blame(err)
	}
	r.rowsLeft -= int64(rows)
	r.position += uint64(rows)
	if err := r.eachColumn(rows, func(i int) error { return r.columns[i].take(b.Columns[i], rows, r.rowsLeft == 0) }); err != nil {
		return err
	}
	b.Rows = rows
	r.batchRows = min(parquet.RowsWithin(r.batchBytes, b.Rows, b.SizeBytes()), 16*r.batchRows)
	return nil
}

// rowsThatFit says how many rows, of those that all columns have ready, make the next batch.
func (r *Reader) rowsThatFit(rows int) (int, error) {
	pendingBytes := 0
	for i := range r.columns {
		rows = min(rows, r.columns[i].rowsReady)
		pendingBytes += r.columns[i].pendingBytes
	}
	maxBytes := 2 * r.batchBytes
	if pendingBytes <= maxBytes {
		return rows, nil
	}
	sizes := make([]int, rows)
	for i := range r.columns {
		r.columns[i].addRowSizes(sizes)
	}
	if sizes[0] > r.maxRowBytes {
		return 0, packed.ErrRowTooLarge
	}
	sizeBytes := sizes[0]
	for row := 1; row < rows; row++ {
		sizeBytes += sizes[row]
		if sizeBytes > maxBytes {
			return row, nil
		}
	}
	return rows, nil
}

// eachColumn blames the file for an error of do, and names the column.
func (r *Reader) eachColumn(rows int, do func(i int) error) error {
	return r.File.Blame(parquet.EachColumn(len(r.columns), rows, func(i int) error {
		if err := do(i); err != nil {
			return fmt.Errorf("column %q: %w", r.columns[i].path, err)
		}
		return nil
	}))
}

// advance moves to the next row group that has rows, once the current one is used up.
func (r *Reader) advance() error {
	groups := r.File.Footer.MetaData().RowGroups
	for ; r.rowsLeft == 0 && r.nextGroup < len(groups); r.nextGroup++ {
		r.rowsLeft = groups[r.nextGroup].NumRows
		if r.rowsLeft == 0 || r.skipsAll(r.rowsLeft) {
			r.position, r.rowsLeft = r.position+uint64(r.rowsLeft), 0
			continue
		}
		if err := r.File.fetchGroup(r.nextGroup); err != nil {
			return err
		}
		for i := range r.columns {
			c := &r.columns[i]
			if c.source != nil {
				var err error
				if c.chunk, c.pages, err = r.File.openChunk(r.nextGroup, c.source.Column); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
