package rows

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/packed"
)

const headerAdvice = "the first line that is not empty must be the header, with no title above it"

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

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func hasText(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) })
}

// eachRecord gives begin the names in the header, and read each row that is not empty.
func (d *decoder) eachRecord(begin func(names []string) error, read func(cells []string) error) error {
	delimiter := cmp.Or(d.Delimiter, ',')
	reader := csv.NewReader(tidyHeader(d.text(), string(delimiter)))
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true // for a name such as: size (")
	var names []string
	for {
		cells, err := reader.Read()
		syntax, isSyntax := errors.AsType[*csv.ParseError](err)
		switch {
		case isSyntax:
			d.line = syntax.StartLine
			return &Problem{Reason: fmt.Sprintf("%v: put a cell that has quotes between quotes, and double its own", syntax.Err)}
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !hasText(cells):
			continue
		}
		d.line, _ = reader.FieldPos(0)
		if names == nil {
			names = headerNames(cells)
			reader.LazyQuotes = false
			reader.ReuseRecord = true
			if err := cmp.Or(d.checkHeader(names), begin(names)); err != nil {
				return err
			}
			continue
		}
		if err := checkShape(names, cells); err != nil {
			return err
		}
		if err := read(cells[:len(names)]); err != nil {
			return err
		}
	}
}

// tidyHeader takes out the spaces around the quoted names in the first line that has text.
func tidyHeader(text io.Reader, delimiter string) io.Reader {
	rest := bufio.NewReader(text)
	var start strings.Builder
	for {
		line, err := rest.ReadString('\n')
		cells := strings.Split(strings.TrimRight(line, "\r\n"), delimiter)
		for i, cell := range cells {
			if strings.HasPrefix(strings.TrimLeft(cell, " "), `"`) {
				cells[i] = strings.TrimLeft(cell, " ")
			}
			if strings.HasSuffix(strings.TrimRight(cell, " "), `"`) {
				cells[i] = strings.TrimRight(cells[i], " ")
			}
		}
		start.WriteString(strings.Join(cells, delimiter) + "\n")
		if err != nil || hasText(cells) {
			return io.MultiReader(strings.NewReader(start.String()), rest)
		}
	}
}

func headerNames(cells []string) []string {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	for cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// checkHeader refuses a first line that cannot be the header as it was read.
func (d *decoder) checkHeader(names []string) error {
	line := strings.Join(names, string(cmp.Or(d.Delimiter, ',')))
	switch {
	case strings.Contains(line, "\r"):
		return &Problem{Reason: "the lines end in a bare carriage return: save the file with LF or CRLF"}
	case slices.ContainsFunc(names, func(name string) bool { return d.root.find(name) != nil }):
		return nil
	case strings.HasPrefix(strings.ToLower(line), "sep="):
		return &Problem{Reason: fmt.Sprintf("%s is a spreadsheet's note: %s", quoted(line), headerAdvice)}
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return &Problem{Reason: "the header is not UTF-8: save the file with that encoding"}
	}
	for _, other := range []struct{ mark, name string }{{";", ";"}, {"\t", "tab"}, {"|", "|"}, {",", ","}} {
		if strings.Count(strings.Join(names, ""), other.mark) >= len(names) {
			return &Problem{Reason: fmt.Sprintf("the header %s seems to have the delimiter %q: give %s",
				quoted(line), other.mark, fmt.Sprintf(d.Advice.Delimiter, other.name))}
		}
	}
	if len(d.root.parts) > 0 {
		return &Problem{Reason: fmt.Sprintf("the header %s names no column of the table: %s", quoted(line), headerAdvice)}
	}
	return nil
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
	var columns []*member
	return d.eachRecord(
		func(names []string) (err error) {
			columns, err = d.match(d.root, names)
			return err
		},
		func(cells []string) error {
			for i, cell := range cells {
				if err := d.appendCell(columns[i], cell); err != nil {
					return err
				}
			}
			d.row = append(d.row, packed.End)
			return d.endRow()
		})
}

func (d *decoder) appendCell(m *member, cell string) error {
	switch {
	case m == nil:
		return nil
	case cell == "" || m.Kind != packed.String && isBlank(cell):
		return m.checkNullable()
	case d.Delimiter == ';' && m.Kind == packed.Integer && thousands.MatchString(cell):
		return m.refuse(quoted(cell), "may be in thousands: "+numberAdvice)
	}
	start := len(d.row)
	d.row = packed.AppendMember(d.row, m.position)
	if m.Kind >= packed.Struct {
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
