package rows

import (
	"cmp"
	"io"
)

// addText looks at the rows of the text, by means of read.
func (in *Inference) addText(d *decoder, text rowText, read func(*Inference, *decoder, io.Reader) error) error {
	inInput := func(p place) place { return place{p.input, d.rows + p.row, d.lineOf(p.line)} }
	rest, err := d.eachChunk(text, func(own *decoder) chunkWork {
		found := &Inference{Types: in.Types, known: in.known, root: in.root.fork(), guesses: in.guesses}
		return chunkWork{
			parse: func(text io.Reader) error { return read(found, own, text) },
			apply: func() (bool, error) {
				merged := in.merge(in.root, found.root, inInput) == nil
				if merged {
					d.rows += own.rows
				}
				return merged, nil
			},
		}
	})
	if err != nil {
		return err
	}
	return read(in, d, rest)
}

// fork gives the same fields, of which nothing has been seen.
func (g *guess) fork() *guess {
	fork := &guess{Field: g.Field, path: g.path, settled: g.settled, byName: map[string]*guess{}}
	fork.census = census{ofChunk: true, textBefore: g.census.isSurelyText()}
	for _, part := range g.parts {
		fork.add(part.fork())
	}
	return fork
}

// merge adds what a later chunk has shown of a field. inInput counts a place in that chunk from the start of the input.
func (in *Inference) merge(g, later *guess, inInput func(place) place) error {
	if g.census.isSurelyText() {
		return nil
	}
	g.seen |= later.seen
	g.vote.merge(&later.vote, inInput)
	g.census.merge(&later.census, inInput)
	for _, laterPart := range later.parts {
		part, err := in.part(g, laterPart.Name)
		if err == nil {
			err = in.merge(part, laterPart, inInput)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *localeVote) merge(later *localeVote, inInput func(place) place) {
	v.asWritten |= later.asWritten
	for i := range v.under {
		v.under[i] |= later.under[i]
		if v.misfits[i].text == "" && later.misfits[i].text != "" {
			v.misfits[i] = cellAt{later.misfits[i].text, inInput(later.misfits[i].at)}
		}
	}
	v.disagree = v.disagree || later.disagree
	v.example = cmp.Or(v.example, later.example)
}

func (c *census) merge(later *census, inInput func(place) place) {
	for i, more := range later.byKind {
		seen := &c.byKind[i]
		if seen.count == 0 && more.count > 0 {
			seen.first, seen.at = more.first, inInput(more.at)
		}
		seen.count += more.count
	}
	text := later.byKind[textKind]
	c.variedText = c.variedText || later.variedText || text.count > 0 && text.first != c.byKind[textKind].first
	c.plainText = c.plainText || later.plainText
	c.hasFraction = c.hasFraction || later.hasFraction
	c.notSerial = c.notSerial || later.notSerial
}
