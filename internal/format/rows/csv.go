package rows

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// thousands matches a whole number in the countries that part cells with semicolons.
var thousands = regexp.MustCompile(`^-?[1-9]\d{0,2}\.\d{3}$`)

// ParseDelimiter reads a user's choice. Empty text gives 0.
func ParseDelimiter(text string) (rune, error) {
	if text == "" {
		return 0, nil
	}
	if text == `\t` || strings.EqualFold(text, "tab") {
		return '\t', nil
	}
	delimiter, size := utf8.DecodeRuneInString(text)
	if size != len(text) || strings.ContainsRune("\"\r\n\x00\ufffd", delimiter) {
		return 0, fault.Invalidf("the delimiter %.20q must be one character other than a quote, or the word tab", text)
	}
	return delimiter, nil
}

func isBlank(cell string) bool {
	startsVisibly := cell != "" && ' ' < cell[0] && cell[0] < utf8.RuneSelf
	return !startsVisibly && strings.TrimSpace(cell) == ""
}

func hasText(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) })
}

// openCSV returns the header, which has no cells if the input has no text, and the rows below it.
func (d *decoder) openCSV() (header, rowText, error) {
	h, below, err := d.readHeader()
	if err != nil || h.cells == nil {
		return header{}, rowText{}, err
	}
	d.Delimiter, d.line = h.delimiter, h.line
	text := rowText{Reader: below}
	if !h.bareCR {
		text.wholeRows = wholeCSVRows
	}
	return h, text, d.checkHeader(h)
}

// eachRecord gives read the cells of each row that is not empty.
func (d *decoder) eachRecord(h header, text io.Reader, read func(cells []string) error) error {
	guard := newLineGuard(text, h.delimiter, h.bareCR)
	guard.strict = true
	reader := csv.NewReader(guard)
	reader.Comma = h.delimiter
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = h.spacesCells()
	reader.ReuseRecord = true
	names := h.names()
	for {
		cells, err := reader.Read()
		if err != nil {
			return d.endCSV(h, err)
		}
		if !hasText(cells) {
			continue
		}
		line, _ := reader.FieldPos(0)
		d.line = d.lineOf(h.lastLine + line)
		err = checkShape(names, cells)
		if err == nil {
			err = read(cells[:len(names)])
		}
		if err != nil && !d.passOver(err) {
			return err
		}
	}
}

// endCSV says what is wrong, if anything, with the error that has ended the rows.
func (d *decoder) endCSV(h header, err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	syntax, isSyntax := errors.AsType[*csv.ParseError](err)
	if !isSyntax {
		return err
	}
	d.line = d.lineOf(h.lastLine + syntax.StartLine)
	return &Problem{Reason: fmt.Sprintf("%v: put a cell that has quotes between quotes, and double its own", syntax.Err)}
}

// checkShape allows empty cells beyond the header's, as spreadsheets leave them.
func checkShape(names, cells []string) error {
	switch {
	case len(cells) < len(names):
		return &Problem{Reason: fmt.Sprintf("it has %d cells, but the header has %d; it starts with %s", len(cells), len(names), quoted(cells[0]))}
	case hasText(cells[len(names):]):
		return &Problem{Reason: fmt.Sprintf("it has %d cells, but the header %s has %d: %s, and a cell that holds the delimiter, "+
			"such as a number with a decimal comma, needs quotes", len(cells), quoted(strings.Join(names, ",")), len(names), headerAdvice)}
	}
	return nil
}

func (d *decoder) readCSV() error {
	h, text, err := d.openCSV()
	if err != nil || h.cells == nil {
		return err
	}
	return d.decodeText(text, func(d *decoder, text io.Reader) error { return d.packCSV(h, text) })
}

func (d *decoder) packCSV(h header, text io.Reader) error {
	columns, err := d.match(d.root, h.names())
	if err != nil {
		return err
	}
	locales := make([]*Locale, len(columns))
	for i, column := range columns {
		if column != nil && takesLocale(column) {
			locales[i] = d.Locales[strings.ToLower(column.Name)]
		}
	}
	return d.eachRecord(h, text, func(cells []string) error {
		for i, cell := range cells {
			if locales[i] != nil {
				cell = cmp.Or(locales[i].standardize(cell), cell)
			}
			if err := d.appendCell(columns[i], cell); err != nil {
				return err
			}
		}
		d.row = append(d.row, packed.End)
		return d.endRow()
	})
}

func takesLocale(m *member) bool {
	return m.isNumeric() || m.Type.Kind == schema.Date || m.Type.Kind == schema.Timestamp
}

func (d *decoder) appendCell(m *member, cell string) error {
	switch {
	case m == nil:
		return nil
	case cell == "" || m.Type.Kind != schema.String && isBlank(cell):
		return m.checkNullable()
	case d.Delimiter == ';' && m.Type.Kind == schema.Integer && thousands.MatchString(cell):
		return m.refuse(quoted(cell), "may be in thousands: "+numberAdvice)
	}
	start := len(d.row)
	d.row = packed.AppendMember(d.row, m.position)
	if m.Type.Kind >= schema.Struct {
		isNull, err := d.appendNested(m, cell)
		if isNull {
			d.row = d.row[:start]
		}
		return err
	}
	reason := d.appendText(m, cell)
	if reason != "" {
		return m.refuse(quoted(cell), reason)
	}
	return nil
}
