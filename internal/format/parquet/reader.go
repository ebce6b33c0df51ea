package parquet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/file"
)

const (
	maxBatchRows = 1 << 13
	// A dictionary hides how large rows are, so the first batch is small and the next go by what was seen.
	firstBatchRows = 128
	minLevelsRead  = 256
)

var (
	errFewerRows = errors.New("it has fewer rows than the footer says")
	errMoreRows  = errors.New("it has more rows than the footer says")
	errBadLevels = errors.New("its levels do not match its values")
)

// rowReader reads a file's rows in the output's layout.
type rowReader struct {
	file       *inputFile
	columns    []columnReader
	batchBytes int
	batchRows  int
	nextGroup  int
	rowsLeft   int64 // in the current row group
}

func newRowReader(f *inputFile, out *field, ignore []string, batchBytes int) (*rowReader, error) {
	routes, err := findRoutes(f.root, out, ignore)
	if err != nil {
		return nil, f.blame(err)
	}
	r := &rowReader{file: f, columns: make([]columnReader, len(routes)), batchBytes: batchBytes, batchRows: firstBatchRows}
	for i, route := range routes {
		r.columns[i].route = route
		if route.source != nil {
			r.columns[i].pending = newColumn(route.source)
		}
	}
	return r, nil
}

// read fills b with the next rows. At the end of the file it leaves b.rows at zero.
func (r *rowReader) read(b *batch) error {
	b.rows = 0
	err := guarded(r.advance)
	if err != nil || r.rowsLeft == 0 {
		return r.file.blame(err)
	}
	b.rows = int(min(r.rowsLeft, int64(r.batchRows)))
	r.rowsLeft -= int64(b.rows)
	err = eachColumn(len(r.columns), b.rows, func(i int) error {
		if err := r.columns[i].read(b.columns[i], b.rows, r.rowsLeft == 0); err != nil {
			return fmt.Errorf("column %q: %w", r.columns[i].path, err)
		}
		return nil
	})
	if err != nil {
		return r.file.blame(err)
	}
	r.batchRows = min(rowsWithin(r.batchBytes, b.rows, b.sizeBytes()), 16*r.batchRows)
	return nil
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
				if c.chunk, err = r.file.openChunk(r.nextGroup, c.source.column); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// columnReader follows one route.
type columnReader struct {
	route
	chunk   file.ColumnChunkReader
	pending *column // decoded but not handed out, since only the next row's start shows where a list ends
}

// read puts the next rows in dst. If they are the row group's last, it checks that nothing is left.
func (c *columnReader) read(dst *column, rows int, last bool) error {
	dst.reset()
	if c.source == nil {
		dst.def = appendZeros(dst.def, rows)
		if dst.leaf.repeats > 0 {
			dst.rep = appendZeros(dst.rep, rows)
		}
		return nil
	}
	levels, err := c.decodeRows(rows)
	if err != nil {
		return err
	}
	if err := c.move(dst, levels); err != nil {
		return err
	}
	if !last {
		return nil
	}
	if len(c.pending.def) > 0 || c.chunk.HasNext() {
		return errMoreRows
	}
	if c.pending.values.len() > 0 {
		return errBadLevels
	}
	return c.chunk.Close()
}

func appendZeros(levels []int16, n int) []int16 { return append(levels, make([]int16, n)...) }

// decodeRows decodes until the rows are pending, and returns how many levels they take.
func (c *columnReader) decodeRows(rows int) (int, error) {
	if c.source.repeats == 0 {
		levels, err := c.decode(rows)
		if err == nil && levels < rows {
			err = errFewerRows
		}
		return levels, err
	}
	for at, started := 0, 0; ; at++ {
		if at == len(c.pending.rep) {
			levels, err := c.decode(max(rows-started, minLevelsRead))
			switch {
			case err != nil:
				return 0, err
			case levels == 0 && started < rows:
				return 0, errFewerRows
			case levels == 0:
				return at, nil
			}
		}
		rep := c.pending.rep[at]
		switch {
		case rep == 0 && started == rows:
			return at, nil
		case rep == 0:
			started++
		case started == 0 || rep > c.source.repeats:
			return 0, errBadLevels
		}
	}
}

// decode adds up to n levels, and their values, to those pending.
func (c *columnReader) decode(n int) (int, error) {
	p := c.pending
	held := len(c.pending.def)
	p.def = appendZeros(p.def, n)
	var rep []int16
	if c.source.repeats > 0 {
		p.rep = appendZeros(p.rep, n)
		rep = p.rep[held:]
	}
	levels, err := p.values.read(c.chunk, p.def[held:], rep)
	p.def = p.def[:held+levels]
	if rep != nil {
		p.rep = p.rep[:held+levels]
	}
	if err == nil {
		err = c.chunk.Err()
	}
	return levels, err
}

// move translates the first pending levels, and their values, into dst.
func (c *columnReader) move(dst *column, levels int) error {
	p, present, count := c.pending, c.source.present, 0
	dst.def = slices.Grow(dst.def, levels)
	for i, def := range p.def[:levels] {
		if def == present {
			count++
		}
		var rep int16
		if c.source.repeats > 0 {
			rep = p.rep[i]
			if rep > c.maxRep {
				continue
			}
		}
		switch {
		case int(def) >= len(c.def):
			return errBadLevels
		case c.def[def] < 0:
			return errors.New("it has a null where none is allowed, such as a map's key")
		}
		dst.def = append(dst.def, c.def[def])
		if dst.leaf.repeats > 0 {
			dst.rep = append(dst.rep, rep)
		}
	}
	if count > p.values.len() {
		return errBadLevels
	}
	if c.convert != nil {
		if err := c.convert(dst.values, p.values, count); err != nil {
			return err
		}
	}
	p.values.drop(count)
	p.def = slices.Delete(p.def, 0, levels)
	p.rep = slices.Delete(p.rep, 0, min(levels, len(p.rep)))
	return nil
}
