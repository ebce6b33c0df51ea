package rows

import (
	"bytes"
	"io"

	"github.com/weir/weir/internal/model/fault"
)

// maxCells is above the 16,384 columns of a spreadsheet.
const maxCells = 20_000

var errTooManyCells = fault.Errorf(fault.TooLarge, "a CSV row has more than %d cells", maxCells)

// lineGuard does two things that encoding/csv cannot. It stops a row of too many cells, each of which would cost that
// reader 40 bytes, and it can end lines at a bare carriage return.
type lineGuard struct {
	io.Reader
	bareCR bool
	// strict says that the CSV reader refuses a stray quote.
	strict bool
	// recent has the last four bytes. Under mask they equal delimiter once one has been read.
	recent, mask, delimiter uint32
	delimiters              int
	inQuotes                bool
	// inText is set within a cell that has no quotes, where a quote opens nothing.
	inText bool
}

func newLineGuard(text io.Reader, delimiter rune, bareCR bool) *lineGuard {
	g := &lineGuard{Reader: text, bareCR: bareCR}
	for _, b := range []byte(string(delimiter)) {
		g.delimiter = g.delimiter<<8 | uint32(b)
		g.mask = g.mask<<8 | 0xff
	}
	return g
}

func (g *lineGuard) Read(p []byte) (int, error) {
	n, err := g.Reader.Read(p)
	for i := g.skipLines(p[:n]); i < n; i++ {
		b := p[i]
		g.recent = g.recent<<8 | uint32(b)
		switch {
		case b == '"' && !g.inText:
			g.inQuotes = !g.inQuotes
		case g.inQuotes:
		case g.recent&g.mask == g.delimiter:
			g.inText = false
			g.delimiters++
			if g.delimiters >= maxCells {
				return i, errTooManyCells
			}
		case b == '\n' || b == '\r' && g.bareCR:
			p[i] = '\n'
			g.inText = false
			g.delimiters = 0
		case b != ' ':
			g.inText = true
		}
	}
	return n, err
}

// skipLines gives the length of the whole rows at the start of text, if they are too short to need a look at each byte.
func (g *lineGuard) skipLines(text []byte) int {
	end := bytes.LastIndexByte(text, '\n') + 1
	if !g.strict || g.bareCR || end == 0 || g.delimiters+end >= maxCells {
		return 0
	}
	// In CSV that the reader takes, a line break is within a cell just if an odd number of quotes come before it.
	if (bytes.Count(text[:end], []byte{'"'})%2 == 1) != g.inQuotes {
		return 0
	}
	g.recent, g.delimiters, g.inQuotes, g.inText = 0, 0, false, false
	return end
}
