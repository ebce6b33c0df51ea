package rows

import (
	"bytes"
	"io"
	"runtime"
	"slices"

	"github.com/weir/weir/internal/model/packed"
)

// This file parses long text on all cores. A chunk is whole rows, so it needs nothing of those before it. Whatever is wrong
// with one is left to a plain read from its start, which then finds the same fault and names its place.

// maxChunksAtOnce bounds the memory on a machine with many cores.
const maxChunksAtOnce = 8

// rowText is text that starts at a row.
type rowText struct {
	io.Reader
	// wholeRows gives the length of the rows that are sure to end within a start of the text. If it is nil, none are.
	wholeRows func([]byte) int
}

func wholeCSVRows(text []byte) int {
	// In CSV that the reader takes, a line break is within a cell just if an odd number of quotes come before it.
	quotes, end := bytes.Count(text, []byte{'"'}), len(text)
	for {
		lineBreak := bytes.LastIndexByte(text[:end], '\n')
		quotes -= bytes.Count(text[lineBreak+1:end], []byte{'"'})
		if lineBreak < 0 || quotes%2 == 0 {
			return lineBreak + 1
		}
		end = lineBreak
	}
}

// wholeJSONRows goes by a line break between two objects. No string has one, and within a value there would be a comma.
func wholeJSONRows(text []byte) int {
	for {
		lineBreak := bytes.LastIndex(text, []byte("\n{"))
		if lineBreak < 0 {
			return 0
		}
		text = bytes.TrimRight(text[:lineBreak], " \t\r\n")
		if bytes.HasSuffix(text, []byte{'}'}) {
			return lineBreak + 1
		}
	}
}

// chunkWork is what is done with one chunk. parse runs on any core, and apply once the earlier chunks are through.
type chunkWork struct {
	parse func(text io.Reader) error
	apply func() (applied bool, err error)
}

type chunk struct {
	chunkWork
	text []byte
	// The rest is set once done is closed.
	done  chan struct{}
	lines int
	sound bool
}

// eachChunk parses the chunks that the text starts with, and returns the rest. Each has a decoder of its own.
func (d *decoder) eachChunk(text rowText, workFor func(own *decoder) chunkWork) (rest io.Reader, err error) {
	var queue []*chunk
	defer func() {
		for _, c := range queue {
			<-c.done
		}
	}()
	var uncut []byte
	cuttable := d.ChunkBytes > 0 && text.wholeRows != nil
	for cuttable || len(queue) > 0 {
		if cuttable && len(queue) <= min(runtime.GOMAXPROCS(0), maxChunksAtOnce) {
			var whole []byte
			whole, uncut = d.cutChunk(text, uncut)
			cuttable = len(whole) > 0
			if cuttable {
				queue = append(queue, startChunk(whole, workFor(d.fork())))
			}
			continue
		}
		first := queue[0]
		<-first.done
		if !first.sound {
			break
		}
		applied, err := first.apply()
		if err != nil {
			return nil, err
		}
		if !applied {
			break
		}
		d.chunkedBytes += int64(len(first.text))
		d.chunkedLines += first.lines
		queue = queue[1:]
	}
	var parts []io.Reader
	for _, c := range queue {
		parts = append(parts, bytes.NewReader(c.text))
	}
	return io.MultiReader(append(parts, bytes.NewReader(uncut), text)...), nil
}

// cutChunk reads on after the start of a row. It cuts nothing at the end of the text, or within a very long row.
func (d *decoder) cutChunk(text rowText, start []byte) (whole, uncut []byte) {
	read := slices.Grow(slices.Clip(start), d.ChunkBytes)
	n, err := io.ReadFull(text, read[len(start):len(start)+d.ChunkBytes])
	read = read[:len(start)+n]
	if err != nil { // the next read meets it again
		return nil, read
	}
	d.input.endRow()
	end := text.wholeRows(read)
	return read[:end], read[end:]
}

func (d *decoder) fork() *decoder {
	own := &decoder{Options: d.Options, root: newMember(d.root.Field), input: new(rowLimit)}
	own.MoreProblems = 0
	return own
}

func startChunk(text []byte, work chunkWork) *chunk {
	c := &chunk{chunkWork: work, text: text, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.lines = bytes.Count(text, []byte{'\n'})
		c.sound = c.parse(bytes.NewBuffer(text)) == nil
	}()
	return c
}

// decodeText emits the rows of the text, which read packs.
func (d *decoder) decodeText(text rowText, read func(*decoder, io.Reader) error) error {
	rest, err := d.eachChunk(text, func(own *decoder) chunkWork {
		held := heldRows{data: make([]byte, 0, d.ChunkBytes)}
		own.emit = func(row []byte) error {
			held.add(row, own.line)
			return nil
		}
		return chunkWork{
			parse: func(text io.Reader) error { return read(own, text) },
			apply: func() (bool, error) { return true, d.emitHeld(held) },
		}
	})
	if err != nil {
		return err
	}
	return read(d, rest)
}

// heldRows are those of a chunk.
type heldRows struct {
	data packed.Reader
	rows []heldRow
}

type heldRow struct{ bytes, line int }

func (h *heldRows) add(row []byte, line int) {
	h.data = append(h.data, row...)
	h.rows = append(h.rows, heldRow{len(row), line})
}

func (d *decoder) emitHeld(held heldRows) error {
	for _, row := range held.rows {
		d.line = d.lineOf(row.line)
		err := d.emit(held.data[:row.bytes])
		if err == nil {
			d.countRow()
		} else if !d.passOver(err) {
			return err
		}
		held.data = held.data[row.bytes:]
	}
	return nil
}

// lineOf counts a line from the start of the input, and not from the end of the chunks that are through. 0 stands for none.
func (d *decoder) lineOf(line int) int {
	if line == 0 {
		return 0
	}
	return d.chunkedLines + line
}
