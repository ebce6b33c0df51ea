package read

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/weir/weir/internal/format/parquet"
)

const minLevelsRead = 256

// columnReader follows one route.
type columnReader struct {
	route
	chunk file.ColumnChunkReader
	pages *checkedPages
	// pending is decoded but not handed out: only the next row's start shows where a list ends, and another column may
	// end the batch early.
	pending      *parquet.Column
	pendingBytes int
	// takenBytes is what the file's allowance has for pending.
	takenBytes int
	maxBytes   int // no row is added to a batch once this much is pending
	// What decodeRows found: the whole rows that are pending, and in a list the levels that they take.
	rowsReady, levelsReady int
}

// decodeRows decodes until the rows are pending. It settles for fewer if they are large, but for one at least.
func (c *columnReader) decodeRows(rows int) error {
	c.rowsReady = rows
	if c.source == nil {
		return nil
	}
	if c.source.Repeats > 0 {
		return c.decodeLists(rows)
	}
	for len(c.pending.Def) < rows && c.pendingBytes <= c.maxBytes {
		levels, err := c.decode(rows - len(c.pending.Def))
		if err != nil {
			return err
		}
		if levels == 0 {
			return errFewerRows
		}
	}
	c.rowsReady = min(rows, len(c.pending.Def))
	return nil
}

func (c *columnReader) decodeLists(rows int) error {
	for at, started := 0, 0; ; at++ {
		if at == len(c.pending.Rep) {
			if started > 1 && c.pendingBytes > c.maxBytes {
				c.rowsReady = started - 1
				return nil
			}
			levels, err := c.decode(max(rows-started, minLevelsRead))
			switch {
			case err != nil:
				return err
			case levels == 0 && started < rows:
				return errFewerRows
			case levels == 0:
				c.levelsReady = at
				return nil
			}
		}
		rep := c.pending.Rep[at]
		switch {
		case rep == 0:
			c.levelsReady = at
			if started == rows {
				return nil
			}
			started++
		case started == 0 || rep > c.source.Repeats:
			return errBadLevels
		}
	}
}

// decode adds up to n levels, and their values, to those pending. It adds none only at the end of the chunk.
func (c *columnReader) decode(n int) (int, error) {
	if !c.chunk.HasNext() {
		return 0, c.chunk.Err()
	}
	n = min(n, c.pages.levelsWithin(c.maxBytes))
	p := c.pending
	held, heldValues := len(p.Def), p.Values.Len()
	p.Def = appendZeros(p.Def, n)
	var rep []int16
	if c.source.Repeats > 0 {
		p.Rep = appendZeros(p.Rep, n)
		rep = p.Rep[held:]
	}
	levels, err := p.Values.Read(c.chunk, p.Def[held:], rep)
	p.Def = p.Def[:held+levels]
	if rep != nil {
		p.Rep = p.Rep[:held+levels]
	}
	c.pages.levelsLeft -= levels
	c.pendingBytes += 2*(levels+len(rep)) + p.Values.BytesFrom(heldValues)
	return levels, cmp.Or(err, c.chunk.Err(), c.account())
}

// account tells the file's allowance how pendingBytes has changed.
func (c *columnReader) account() error {
	change := c.pendingBytes - c.takenBytes
	c.takenBytes = c.pendingBytes
	return c.pages.memory.take(change)
}

// addRowSizes adds what each of the first ready rows takes in this column.
func (c *columnReader) addRowSizes(sizes []int) {
	if c.source == nil {
		return
	}
	p, levelBytes := c.pending, 2
	if c.source.Repeats > 0 {
		levelBytes = 4
	}
	row, value := -1, 0
	for at, def := range p.Def {
		if c.source.Repeats == 0 || p.Rep[at] == 0 {
			row++
		}
		if row == len(sizes) {
			return
		}
		if c.source.Repeats == 0 || p.Rep[at] <= c.maxRep {
			sizes[row] += levelBytes
		}
		if c.convert != nil && def == c.source.Present && value < p.Values.Len() {
			sizes[row] += p.Values.BytesAt(value)
			value++
		}
	}
}

func appendZeros(levels []int16, n int) []int16 { return append(levels, make([]int16, n)...) }

// take puts the first of the ready rows in dst. If they are the row group's last, it checks that nothing is left.
func (c *columnReader) take(dst *parquet.Column, rows int, last bool) error {
	dst.Reset()
	if c.source == nil {
		c.constant.fill(dst, rows)
		if dst.Leaf.Repeats > 0 {
			dst.Rep = appendZeros(dst.Rep, rows)
		}
		return nil
	}
	if err := c.move(dst, c.levelsOf(rows)); err != nil {
		return err
	}
	if !last {
		return nil
	}
	if len(c.pending.Def) > 0 || c.chunk.HasNext() {
		return errMoreRows
	}
	if c.pending.Values.Len() > 0 {
		return errBadLevels
	}
	return c.chunk.Close()
}

// levelsOf says how many levels the first of the ready rows take.
func (c *columnReader) levelsOf(rows int) int {
	if c.source.Repeats == 0 {
		return rows
	}
	levels := c.levelsReady
	for extra := c.rowsReady - rows; extra > 0; {
		levels--
		if c.pending.Rep[levels] == 0 {
			extra--
		}
	}
	return levels
}

// move translates the first pending levels, and their values, into dst.
func (c *columnReader) move(dst *parquet.Column, levels int) error {
	p := c.pending
	count, err := c.translateLevels(dst, levels)
	if err != nil {
		return err
	}
	if count > p.Values.Len() {
		return errBadLevels
	}
	if c.convert != nil {
		if err := c.convert(dst.Values, p.Values, count); err != nil {
			return err
		}
	}
	p.Drop(levels, count)
	c.pendingBytes = p.SizeBytes()
	return c.account()
}

// translateLevels returns how many values the levels have.
func (c *columnReader) translateLevels(dst *parquet.Column, levels int) (count int, err error) {
	p, present := c.pending, c.source.Present
	// Most stretches are of a flat column without nulls.
	if c.source.Repeats == 0 && dst.Leaf.Repeats == 0 && c.def[present] == present && allAre(p.Def[:levels], present) {
		dst.Def = append(dst.Def, p.Def[:levels]...)
		return levels, nil
	}
	dst.Def = slices.Grow(dst.Def, levels)
	for i, def := range p.Def[:levels] {
		if def == present {
			count++
		}
		var rep int16
		if c.source.Repeats > 0 {
			rep = p.Rep[i]
			if rep > c.maxRep {
				continue
			}
		}
		switch {
		case int(def) >= len(c.def):
			return 0, errBadLevels
		case c.def[def] < 0:
			return 0, errNull
		}
		dst.Def = append(dst.Def, c.def[def])
		if dst.Leaf.Repeats > 0 {
			dst.Rep = append(dst.Rep, rep)
		}
	}
	return count, nil
}

func allAre(levels []int16, level int16) bool {
	return !slices.ContainsFunc(levels, func(other int16) bool { return other != level })
}
