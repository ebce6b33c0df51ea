package parquet

import (
	"context"
	"errors"
	"fmt"
	"math"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/rules/rowcost"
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

// rowReader reads a file's rows in the output's layout.
type rowReader struct {
	file        *inputFile
	columns     []columnReader
	batchBytes  int
	batchRows   int
	maxRowBytes int
	nextGroup   int
	rowsLeft    int64 // in the current row group
}

func newRowReader(f *inputFile, out *field, partition datafile.Partition, batchBytes int) (*rowReader, error) {
	if err := checkWidth(len(out.leaves())); err != nil {
		return nil, f.blame(err)
	}
	routes, err := findRoutes(f.root, out, partition)
	if err != nil {
		return nil, f.blame(err)
	}
	r := &rowReader{file: f, columns: make([]columnReader, len(routes)), batchBytes: batchBytes, batchRows: firstBatchRows, maxRowBytes: packed.MaxRowBytes}
	varying := 0
	for _, route := range routes {
		if route.source != nil && route.source.variesInSize() {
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
		c.pending = newColumn(route.source)
		if route.source.variesInSize() {
			c.maxBytes = batchSlack * batchBytes / max(2, varying)
		}
	}
	return r, nil
}

// origin gives the file's leaf whose values fill a column of the output, or nil, and the column's path.
func (r *rowReader) origin(column int) (leaf *field, path string) {
	c := &r.columns[column]
	if c.convert == nil {
		return nil, c.path
	}
	return c.source, c.path
}

// newSpillReader reads a file that this program wrote from root. It sets no limits: the rows have passed them once.
func newSpillReader(ctx context.Context, in Input, root *field, batchBytes int) (*rowReader, error) {
	f, err := openFile(ctx, in, access{readAhead: footerReadBytes, limitBytes: math.MaxInt64})
	if err != nil {
		return nil, err
	}
	f.root = root // The footer alone may not tell a duration from an integer.
	r, err := newRowReader(f, root, nil, batchBytes)
	if err != nil {
		return nil, err
	}
	r.maxRowBytes = math.MaxInt
	return r, nil
}

// checkWidth bounds the columns that are read or written together, each of which has buffers of its own.
func checkWidth(leaves int) error {
	if leaves > rowcost.MaxFileColumns {
		return fmt.Errorf("%d columns, counting the fields of nested ones, are over the limit of %d", leaves, rowcost.MaxFileColumns)
	}
	return nil
}

// variesInSize reports whether a row of a leaf can take more than a few bytes.
func (f *field) variesInSize() bool {
	const maxNumberBytes = 32
	return f.repeats > 0 || f.leaf.physical == pq.Types.ByteArray || f.leaf.length > maxNumberBytes
}

// read fills b with the next rows. At the end of the file it leaves b.rows at zero.
func (r *rowReader) read(b *batch) error {
	b.rows = 0
	err := guarded(r.advance)
	if err != nil || r.rowsLeft == 0 {
		return r.file.blame(err)
	}
	rows := int(min(r.rowsLeft, int64(r.batchRows)))
	if err := r.eachColumn(rows, func(i int) error { return r.columns[i].decodeRows(rows) }); err != nil {
		return err
	}
	if rows, err = r.rowsThatFit(rows); err != nil {
		return r.file.blame(err)
	}
	r.rowsLeft -= int64(rows)
	if err := r.eachColumn(rows, func(i int) error { return r.columns[i].take(b.columns[i], rows, r.rowsLeft == 0) }); err != nil {
		return err
	}
	b.rows = rows
	r.batchRows = min(rowsWithin(r.batchBytes, b.rows, b.sizeBytes()), 16*r.batchRows)
	return nil
}

// rowsThatFit says how many rows, of those that all columns have ready, make the next batch.
func (r *rowReader) rowsThatFit(rows int) (int, error) {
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
func (r *rowReader) eachColumn(rows int, do func(i int) error) error {
	return r.file.blame(eachColumn(len(r.columns), rows, func(i int) error {
		if err := do(i); err != nil {
			return fmt.Errorf("column %q: %w", r.columns[i].path, err)
		}
		return nil
	}))
}

// rowsWithin says how many rows make a batch of the wanted size, given the size of some rows.
func rowsWithin(wantedBytes, rows, sizeBytes int) int {
	return min(max(wantedBytes/(sizeBytes/rows+1), 1), maxBatchRows)
}

// advance moves to the next row group that has rows, once the current one is used up.
func (r *rowReader) advance() error {
	groups := r.file.footer.MetaData().RowGroups
	for ; r.rowsLeft == 0 && r.nextGroup < len(groups); r.nextGroup++ {
		r.rowsLeft = groups[r.nextGroup].NumRows
		if r.rowsLeft == 0 {
			continue
		}
		if err := r.file.fetchGroup(r.nextGroup); err != nil {
			return err
		}
		for i := range r.columns {
			c := &r.columns[i]
			if c.source != nil {
				var err error
				if c.chunk, c.pages, err = r.file.openChunk(r.nextGroup, c.source.column); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
