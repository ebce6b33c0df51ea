package rows

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/model/fault"
)

const (
	// The header is looked for in the first maxHeadBytes of the input, and there in the first sampleRecords.
	maxHeadBytes  = 512 << 10
	sampleRecords = 100

	headerAdvice = "the first line must be the header, unless it is plainly a title"
)

var (
	commonDelimiters = []rune{',', ';', '\t', '|'}
	// sepLine matches the first line by which a file tells Excel its delimiter.
	sepLine = regexp.MustCompile(`^(?i)"?sep=([^"\r\n\x00\x{fffd}])"?[,;\t]*\r?\n`)

	errLongHeader = fault.Errorf(fault.TooLarge, "the CSV header must end within the first %d bytes, and have at most %d cells", maxHeadBytes, maxCells)
)

// record is a row of the sample that has text. Its lines count from 1.
type record struct {
	cells          []string
	line, lastLine int
}

// header is the record that names the columns, with what it tells of the others.
type header struct {
	record
	delimiter rune
	// titles are the records above it.
	titles []record
	bareCR bool
	// doubt says how else the start of the input can be read, if nothing decides between the two.
	doubt string
}

// readHeader returns the header, which has no cells if the input has no text, and the text below it.
func (d *decoder) readHeader() (header, io.Reader, error) {
	text := d.text()
	start, err := io.ReadAll(io.LimitReader(text, maxHeadBytes))
	if err != nil {
		return header{}, nil, err
	}
	head := string(start)
	bareCR := endsLinesWithCR(head)
	if bareCR {
		head = strings.ReplaceAll(head, "\r", "\n")
	}
	isCut := len(head) == maxHeadBytes
	if isCut {
		head = head[:strings.LastIndexByte(head, '\n')+1]
	}
	h, err := d.findHeader(head)
	if h.cells == nil && (isCut || err != nil) {
		return header{}, nil, errLongHeader
	}
	h.bareCR = bareCR
	below := head
	for range h.lastLine {
		_, below, _ = strings.Cut(below, "\n")
	}
	return h, io.MultiReader(strings.NewReader(string(start[len(head)-len(below):])), text), nil
}

func endsLinesWithCR(head string) bool {
	end := strings.IndexAny(head, "\r\n")
	return end >= 0 && head[end] == '\r' && !strings.HasPrefix(head[end:], "\r\n")
}

// findHeader tries each delimiter, and takes the one that gives the earliest header. If none does, or two do and neither
// is the default, it takes the first record, whose faults are then reported. An error says that the sample was cut short.
func (d *decoder) findHeader(head string) (header, error) {
	delimiters := commonDelimiters
	note := sepLine.FindStringSubmatch(head)
	if note != nil {
		head = "\n" + head[len(note[0]):]
		delimiters = []rune(note[1])
	}
	if d.Delimiter != 0 {
		delimiters = []rune{d.Delimiter}
	}
	records, err := sample(head, delimiters[0])
	if len(records) == 0 {
		return header{}, err
	}
	first := header{record: records[0], delimiter: delimiters[0]}
	var found []header
	for i, delimiter := range delimiters {
		if i > 0 {
			records, _ = sample(head, delimiter) // reading the rows meets the same error
		}
		at := d.headerIndex(records)
		if at == 0 && i == 0 {
			first.doubt = d.otherReading(head, records, delimiters[1:])
			return first, nil
		}
		if at >= 0 {
			found = append(found, header{record: records[at], delimiter: delimiter, titles: records[:at]})
		}
	}
	slices.SortStableFunc(found, func(a, b header) int { return a.line - b.line })
	if len(found) == 0 || len(found) > 1 && found[0].line == found[1].line && found[0].delimiter != first.delimiter {
		return first, nil
	}
	return found[0], nil
}

// otherReading doubts a first record that fits as the header, where there are no names of a table to go by.
func (d *decoder) otherReading(head string, records []record, otherDelimiters []rune) string {
	if len(d.root.parts) > 0 || len(records) < 2 {
		return ""
	}
	for _, other := range otherDelimiters {
		split, _ := sample(head, other) // reading the rows meets the same error
		if len(split) > 1 && fitsAll(split[0].names(), split[1:]) {
			return fmt.Sprintf("may as well have the delimiter %q: give %s, or the one that it has", string(other), d.delimiterAdvice(other))
		}
	}
	titles, next, rows := records[:1], records[1], records[2:]
	if next.followsGap(titles) && fitsAll(next.names(), rows) && standsOut(titles, next, rows) {
		return fmt.Sprintf("may be a title, and line %d the header: take out the title, or the empty line", next.line)
	}
	return ""
}

func (d *decoder) delimiterAdvice(delimiter rune) string {
	return fmt.Sprintf(d.Advice.Delimiter, strings.Replace(string(delimiter), "\t", "tab", 1))
}

// sample reads the first records that have text.
func sample(head string, delimiter rune) (records []record, err error) {
	reader := csv.NewReader(newLineGuard(strings.NewReader(trimAroundQuotes(head, string(delimiter))), delimiter, false))
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true // for a name such as: size (")
	for len(records) < sampleRecords {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return records, err
		}
		if hasText(cells) {
			line, _ := reader.FieldPos(0)
			records = append(records, record{cells: cells, line: line, lastLine: line + strings.Count(strings.Join(cells, ""), "\n")})
		}
	}
	return records, nil
}

// trimAroundQuotes takes out the spaces around quoted cells, which the CSV reader would take for part of them.
func trimAroundQuotes(head, delimiter string) string {
	if delimiter == " " || !strings.Contains(head, ` "`) && !strings.Contains(head, `" `) {
		return head
	}
	var trimmed strings.Builder
	for line := range strings.Lines(head) {
		before := ""
		for cell := range strings.SplitSeq(strings.TrimRight(line, "\r\n"), delimiter) {
			if strings.HasPrefix(strings.TrimLeft(cell, " "), `"`) {
				cell = strings.TrimLeft(cell, " ")
			}
			if strings.HasSuffix(strings.TrimRight(cell, " "), `"`) {
				cell = strings.TrimRight(cell, " ")
			}
			trimmed.WriteString(before)
			trimmed.WriteString(cell)
			before = delimiter
		}
		trimmed.WriteByte('\n')
	}
	return trimmed.String()
}

// headerIndex finds the header by the table's names if there is a table, and else by the shape of the records. It gives -1
// for none.
func (d *decoder) headerIndex(records []record) int {
	if len(d.root.parts) > 0 {
		i := slices.IndexFunc(records, func(r record) bool { return slices.ContainsFunc(r.names(), d.isColumn) })
		if i > 0 && !mayBeTitles(records[:i], records[i]) {
			return -1
		}
		return i
	}
	for i, r := range records {
		titles, rows := records[:i], records[i+1:]
		if fitsAll(r.names(), rows) && (i == 0 || mayBeTitles(titles, r) && standsOut(titles, r, rows)) {
			return i
		}
	}
	return -1
}

func (d *decoder) isColumn(name string) bool { return d.root.find(name) != nil }

// fitsAll reports whether there are several names, and each row has as many cells.
func fitsAll(names []string, rows []record) bool {
	misfits := func(row record) bool { return len(row.cells) < len(names) || hasText(row.cells[len(names):]) }
	return len(names) > 1 && !slices.ContainsFunc(rows, misfits)
}

// mayBeTitles refuses records above a header that may be rows, as in a file that was sorted with its header.
func mayBeTitles(titles []record, header record) bool {
	if header.followsGap(titles) {
		return widest(titles) < max(header.width(), 2)
	}
	mayBeRow := func(r record) bool { return len(r.cells) >= header.width() && slices.ContainsFunc(r.cells, isValue) }
	return widest(titles) < header.width() && !slices.ContainsFunc(titles, mayBeRow)
}

// followsGap reports whether there is an empty line between the records above and this one.
func (r record) followsGap(above []record) bool { return r.line > above[len(above)-1].lastLine+1 }

// standsOut wants a sign that a record below titles is a header. Without one it may as well be a row with too many cells.
func standsOut(titles []record, r record, rows []record) bool {
	names := r.names()
	if slices.ContainsFunc(names, func(name string) bool { return name == "" || isValue(name) }) {
		return false
	}
	last := titles[len(titles)-1]
	isSetApart := r.followsGap(titles) || len(last.cells) >= len(names) || strings.HasPrefix(last.cells[0], "#")
	if isSetApart && widest(titles) == 1 {
		return true
	}
	for column := range names {
		hasValue := slices.ContainsFunc(rows, func(row record) bool { return isValue(row.cells[column]) })
		hasWord := slices.ContainsFunc(rows, func(row record) bool { return !isBlank(row.cells[column]) && !isValue(row.cells[column]) })
		if hasValue && !hasWord {
			return true
		}
	}
	return false
}

// isValue reports whether a cell is a number, a date or a boolean.
func isValue(cell string) bool { return lookOfCell(cell, 0) != looksText }

// width counts the cells that have text.
func (r record) width() (count int) {
	for _, cell := range r.cells {
		if !isBlank(cell) {
			count++
		}
	}
	return count
}

func widest(records []record) (width int) {
	for _, r := range records {
		width = max(width, r.width())
	}
	return width
}

// names leaves out the empty cells at the end.
func (r record) names() []string {
	names := make([]string, len(r.cells))
	for i, cell := range r.cells {
		names[i] = strings.TrimSpace(cell)
	}
	for names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	return names
}

// spacesCells reports whether a space follows each delimiter, as in "id, name". It is then no part of the cells below.
func (h header) spacesCells() bool {
	later := h.cells[1:len(h.names())]
	return len(later) > 0 && h.delimiter != '\t' && !slices.ContainsFunc(later, func(cell string) bool { return !strings.HasPrefix(cell, " ") })
}

// checkHeader refuses a record that cannot be the header as it was read.
func (d *decoder) checkHeader(h header) error {
	names := h.names()
	line := strings.Join(names, string(h.delimiter))
	last := h.cells[len(h.cells)-1]
	switch {
	case strings.Contains(last, "\n") && strings.Count(last, string(h.delimiter)) > 1 || strings.HasSuffix(last, "\n"):
		return &Problem{Reason: fmt.Sprintf("a quote is left open in the header %s", quoted(line))}
	case slices.ContainsFunc(names, d.isColumn):
		return nil
	case strings.HasPrefix(line, "\x1f\x8b"):
		return &Problem{Reason: "the input is compressed with gzip: decompress it, or say so by the ending .gz or by Content-Encoding"}
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return &Problem{Reason: "the header is not UTF-8: save the file as UTF-8"}
	}
	for _, other := range commonDelimiters {
		if strings.Count(strings.Join(names, ""), string(other)) >= len(names) {
			return &Problem{Reason: fmt.Sprintf("the header %s seems to have the delimiter %q: give %s", quoted(line), string(other), d.delimiterAdvice(other))}
		}
	}
	if h.doubt != "" {
		return &Problem{Reason: fmt.Sprintf("the header %s %s", quoted(line), h.doubt)}
	}
	if len(d.root.parts) > 0 {
		return &Problem{Reason: fmt.Sprintf("the header %s names no column of the table: %s", quoted(line), headerAdvice)}
	}
	return nil
}
