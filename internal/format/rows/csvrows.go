package rows

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
)

// csvRow is a row of CSV, or the error that ends them. Its cells are valid until the next.
type csvRow struct {
	cells []string
	line  int
	err   error
}

// csvRows yields the rows below a header that are not empty.
func (d *decoder) csvRows(h header, below io.Reader) iter.Seq[csvRow] {
	guard := newLineGuard(below, h.delimiter, h.bareCR)
	guard.strict = true
	reader := csv.NewReader(guard)
	reader.Comma = h.delimiter
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = h.spacesCells()
	reader.ReuseRecord = true
	input := d.input
	return func(yield func(csvRow) bool) {
		for {
			cells, err := reader.Read()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(failedRow(h, err))
				}
				return
			}
			if !hasText(cells) {
				continue
			}
			input.endRow()
			line, _ := reader.FieldPos(0)
			if !yield(csvRow{cells: cells, line: h.lastLine + line}) {
				return
			}
		}
	}
}

func failedRow(h header, err error) csvRow {
	syntax, isSyntax := errors.AsType[*csv.ParseError](err)
	if !isSyntax {
		return csvRow{err: err}
	}
	reason := fmt.Sprintf("%v: put a cell that has quotes between quotes, and double its own", syntax.Err)
	return csvRow{line: h.lastLine + syntax.StartLine, err: &Problem{Reason: reason}}
}

// readAhead reads rows on another core, a batch at a time. That has ended when the loop over them does.
func readAhead(all iter.Seq[csvRow]) iter.Seq[csvRow] {
	const batches = 4
	return func(yield func(csvRow) bool) {
		full, empty := make(chan *rowBatch, batches), make(chan *rowBatch, batches)
		for range batches {
			empty <- new(rowBatch)
		}
		go fillBatches(all, empty, full)
		defer func() {
			close(empty)
			for range full { // until the reader has ended
			}
		}()
		for batch := range full {
			if slices.ContainsFunc(batch.rows, func(r csvRow) bool { return !yield(r) }) {
				return
			}
			batch.reset()
			empty <- batch
		}
	}
}

// fillBatches goes on until the rows end, or the empty batches do.
func fillBatches(all iter.Seq[csvRow], empty <-chan *rowBatch, full chan<- *rowBatch) {
	const batchBytes = 256 << 10
	defer close(full)
	batch := <-empty
	for r := range all {
		batch.add(r)
		if batch.bytes < batchBytes {
			continue
		}
		full <- batch
		batch = <-empty
		if batch == nil {
			return
		}
	}
	full <- batch
}

// rowBatch has its own copies of the lists of cells.
type rowBatch struct {
	rows  []csvRow
	cells []string
	bytes int
}

func (b *rowBatch) add(r csvRow) {
	const stringBytes = 16
	for _, cell := range r.cells {
		b.bytes += stringBytes + len(cell)
	}
	start := len(b.cells)
	b.cells = append(b.cells, r.cells...)
	r.cells = b.cells[start:]
	b.rows = append(b.rows, r)
}

func (b *rowBatch) reset() {
	clear(b.cells)
	*b = rowBatch{rows: b.rows[:0], cells: b.cells[:0]}
}
