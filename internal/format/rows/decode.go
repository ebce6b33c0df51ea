// Package rows reads JSON, CSV and Arrow into a table's types, and sorts the rows by partition. It converts a value
// only without loss.
package rows

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// Format names a way to write rows.
type Format string

// The formats.
const (
	JSON  Format = "json"
	CSV   Format = "csv"
	Arrow Format = "arrow"
)

// ErrTooLarge says that input has passed Options.MaxBytes.
var ErrTooLarge = errors.New("it is too large")

// Options say how to read rows.
type Options struct {
	Format Format
	// Delimiter is CSV's, or 0 to go by the header.
	Delimiter rune
	// Locales names the CSV columns whose numbers or dates are in a local spelling. An Inference finds them.
	Locales Locales
	// ChunkBytes, if set, has CSV and JSON lines parsed on all cores, in chunks of that size. It is not for Keyed.
	ChunkBytes int
	// JSONAsText lets a string column take any JSON value, as its text.
	JSONAsText bool
	// IgnoreUnknown passes over fields that the table lacks.
	IgnoreUnknown bool
	// MaxBytes bounds one row, and all that Arrow's buffers decompress to.
	MaxBytes int
	// MoreProblems is how many bad rows are reported after the first.
	MoreProblems int
	// Keyed, if set, is the table. Each row then comes as a packed.Change, and Op is that of one without the field _op.
	Keyed *table.Settings
	Op    packed.Op
	// Advice says how the user can change the way in which rows are read.
	Advice Advice
}

// Advice has the words for each way out that a message may name.
type Advice struct {
	// Delimiter and Format have a %s for the value to give.
	Delimiter, Format string
}

// Problem is what is wrong with one row.
type Problem struct {
	// Column and Value may be empty.
	Column, Value, Reason string
}

func (p *Problem) Error() string {
	switch {
	case p.Column == "":
		return p.Reason
	case p.Value == "":
		return fmt.Sprintf("column %.200q %s", p.Column, p.Reason)
	}
	return fmt.Sprintf("column %.200q: the value %s %s", p.Column, p.Value, p.Reason)
}

const shownBytes = 80

func quoted[T string | []byte](value T) string { return strconv.Quote(shown(value)) }

func shown[T string | []byte](value T) string {
	if len(value) > shownBytes {
		return ident.Clip(string(value[:shownBytes]), shownBytes) + "…"
	}
	return ident.Clip(string(value), shownBytes)
}

// decoder packs one row after another.
type decoder struct {
	Options
	root  *member
	input *rowLimit
	emit  func(row []byte) error
	row   []byte
	// rows counts those that are done. line is the current row's, if the format has lines.
	rows int64
	line int
	// chunkedBytes and chunkedLines measure the chunks that are through.
	chunkedBytes int64
	chunkedLines int
	// problems are those of the rows that have been passed over.
	problems []string
	// events is set if nothing may be refused.
	events *eventReader
	arrowWork
}

func newDecoder(columns schema.Schema, options Options, emit func(row []byte) error) *decoder {
	if options.Keyed != nil {
		return newChangeDecoder(columns, options, emit)
	}
	return &decoder{Options: options, root: newMember(packed.Layout(columns)), emit: emit}
}

// Decode gives emit each row of the input, packed for the columns. A row is valid only during the call, which may
// refuse it with a *Problem. Faults of the input are a *fault.Error or ErrTooLarge; the reader's own errors pass through.
func Decode(input io.Reader, columns schema.Schema, options Options, emit func(row []byte) error) error {
	d := newDecoder(columns, options, emit)
	d.input = &rowLimit{Reader: input, limit: options.MaxBytes}
	read := d.readJSON
	switch options.Format {
	case CSV:
		read = d.readCSV
	case Arrow:
		read = d.readArrow
	}
	return d.explain(read())
}

// passOver notes the problem of the row in hand, and reports whether to look for more.
func (d *decoder) passOver(err error) bool {
	problem, ok := errors.AsType[*Problem](err)
	if !ok || len(d.problems) >= d.MoreProblems {
		return false
	}
	d.note(problem)
	d.countRow()
	return true
}

func (d *decoder) note(problem *Problem) {
	where := fmt.Sprintf("row %d", d.rows+1)
	if d.line > 0 {
		where += fmt.Sprintf(" (line %d)", d.line)
	}
	d.problems = append(d.problems, fmt.Sprintf("%s: %v", where, problem))
}

func (d *decoder) explain(err error) error {
	problem, ok := errors.AsType[*Problem](err)
	if ok && d.input.err == nil {
		d.note(problem)
	}
	switch {
	case d.problems != nil:
		return fault.Errorf(fault.InvalidRow, "%s", strings.Join(d.problems, "\n"))
	case d.input.err != nil:
		return d.input.err
	case errors.Is(err, packed.ErrRowTooLarge):
		return fault.Errorf(fault.TooLarge, "row %d: %v", d.rows+1, err)
	}
	return err
}

// text is the input without a byte order mark, in UTF-8.
func (d *decoder) text() io.Reader {
	return transform.NewReader(d.input, unicode.BOMOverride(transform.Nop))
}

// endRow passes on the row in hand.
func (d *decoder) endRow() error {
	if err := d.emit(d.row); err != nil {
		return err
	}
	d.countRow()
	return nil
}

func (d *decoder) countRow() {
	d.row = d.row[:0]
	d.rowNulls = 0
	d.input.endRow()
	d.rows++
}

// rowLimit bounds what is read for one row, and tells the input's own errors from those of a parser.
type rowLimit struct {
	io.Reader
	limit, read int
	err         error
}

func (r *rowLimit) endRow() { r.read = 0 }

func (r *rowLimit) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.read += n
	if r.read > r.limit {
		err = ErrTooLarge
	}
	if err != nil && err != io.EOF {
		r.err = err
	}
	return n, err
}
