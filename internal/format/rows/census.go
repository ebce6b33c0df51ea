package rows

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// kinds are the sets of looks that can share a type other than string. Numbers come first, and text last.
var kinds = [...]struct {
	looks look
	name  string
}{
	{numbers | looksGrouped, "numbers"},
	{times | looksLocalDate, "dates"},
	{looksBoolean, "booleans"},
	{looksStruct, "objects"},
	{looksArray, "arrays"},
	{looksText, "text"},
}

const (
	numberKind = 0
	textKind   = len(kinds) - 1

	// A spreadsheet may save a date as a count of days. These are the counts of the years 2000 and 2050.
	minSerialDate, maxSerialDate = 36_526, 54_789
)

// withUnit matches an amount such as $5, 12 kg or 3%.
var withUnit = regexp.MustCompile(`^(-?\p{Sc} ?-?\d[\d.,]*|-?\d[\d.,]*( ?[%\p{Sc}]| \S{1,4}))$`)

// place is where a value stands. Its line is 0 in JSON.
type place struct {
	input string
	row   int64
	line  int
}

func (p place) String() string {
	if p.line == 0 {
		return fmt.Sprintf("row %d of %s", p.row, p.input)
	}
	return fmt.Sprintf("row %d (line %d) of %s", p.row, p.line, p.input)
}

// census counts a field's values by kind, so that it can explain a type that the user may not expect.
type census struct {
	byKind [len(kinds)]struct {
		count int64
		first string
		at    place
	}
	// variedText is set once two texts differ, and plainText once one does not resemble a number or a date.
	variedText, plainText bool
	// hasFraction is set once a number is not whole, and notSerial once one cannot be a spreadsheet's date.
	hasFraction, notSerial bool
	// ofChunk is set if only one chunk is counted, and textBefore if those before it have shown that the field is text.
	ofChunk, textBefore bool
}

func (c *census) add(l look, value string, at place) {
	for i := range kinds {
		if l&kinds[i].looks == 0 {
			continue
		}
		seen := &c.byKind[i]
		if seen.count == 0 {
			seen.first, seen.at = strings.Clone(shown(value)), at
		}
		seen.count++
		break
	}
	if l&kinds[numberKind].looks != 0 && (!c.notSerial || !c.hasFraction && l != looksLong) {
		n, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		c.hasFraction = c.hasFraction || err != nil || n != math.Trunc(n)
		c.notSerial = c.notSerial || err != nil || n < minSerialDate || n >= maxSerialDate
	}
	if l == looksText {
		c.variedText = c.variedText || shown(value) != c.byKind[textKind].first
		c.plainText = c.plainText || len(value) > shownBytes || !isValue(value) && !withUnit.MatchString(value)
	}
}

// commonest is the kind, other than text, that most values have.
func (c *census) commonest() (most int) {
	for i := range textKind {
		if c.byKind[i].count > c.byKind[most].count {
			most = i
		}
	}
	return most
}

// isMostlyText tells a field of words from one with a few odd values, or with one mark such as n/a.
func (c *census) isMostlyText() bool {
	return c.variedText && c.plainText && c.byKind[textKind].count > c.byKind[c.commonest()].count
}

// isSurelyText reports whether further values need no look.
func (c *census) isSurelyText() bool {
	const enough = 1000
	if c.ofChunk {
		return c.textBefore
	}
	return c.byKind[textKind].count > enough && c.isMostlyText()
}

// explain gives the rest of a sentence that names the field's type, or "" if that is no surprise.
func (c *census) explain(typeName string) string {
	number := c.byKind[numberKind]
	switch {
	case typeName == "string":
		return c.whyString()
	case number.count > 0 && !c.notSerial:
		return fmt.Sprintf("but values such as %q in %v may be a spreadsheet's dates: if so, save them as dates", number.first, number.at)
	case typeName == "double" && !c.hasFraction:
		return "since its whole numbers are written as fractions"
	}
	return ""
}

func (c *census) whyString() string {
	most, text := c.commonest(), c.byKind[textKind]
	switch {
	case c.isMostlyText():
		return ""
	case c.byKind[most].count == 0 && text.count > 0 && !c.plainText:
		return fmt.Sprintf("since its numbers or dates are written as text, such as %q in %v", text.first, text.at)
	case c.byKind[most].count == 0:
		return ""
	}
	for i, odd := range c.byKind {
		if i != most && odd.count > 0 {
			return fmt.Sprintf("since %v has %q among %s", odd.at, odd.first, kinds[most].name)
		}
	}
	return ""
}
