package rows

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Locale is a way in which spreadsheets write numbers and dates.
type Locale struct {
	// number has three groups: the whole part with its sign, the fraction, and the exponent.
	number      *regexp.Regexp
	dateLayouts []string
}

// Locales has those of an input's columns, by name in lower case. The other columns are in the standard forms.
type Locales map[string]*Locale

var (
	// locales has the one of 1,234.5 and 1/31/2026, and the one of 1.234,5 and 31.01.2026. Each column chooses for itself.
	locales = [2]*Locale{
		newLocale(`,`, `\.`, "1/2/2006", "1.2.2006", "1-2-2006"),
		newLocale(`.`, `,`, "2/1/2006", "2.1.2006", "2-1-2006"),
	}

	dateAndClock = regexp.MustCompile(`^(.+?)(?:T|,? )(\d{1,2}:\d\d.*)$`)
)

func newLocale(thousandsMark, decimalMark string, dateLayouts ...string) *Locale {
	grouped := `[1-9]\d{0,2}(?:[` + thousandsMark + `'’ \x{a0}\x{202f}]\d{3})+`
	return &Locale{
		number: regexp.MustCompile(`^([-−]?(?:0|[1-9]\d*|` + grouped + `))(?:` + decimalMark + `(\d+))?([eE][+-]?\d+)?$`),
		dateLayouts: append(dateLayouts, "2006/1/2", "2006.1.2", "2006-1-2",
			"2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "Jan 2 2006", "January 2, 2006"),
	}
}

// standardize rewrites a number or a date in the form that all input may have. It gives "" for any other cell.
func (l *Locale) standardize(cell string) string {
	cell = strings.TrimSpace(cell)
	if len(cell) > maxScalarBytes {
		return ""
	}
	number := l.standardNumber(cell)
	if number != "" {
		return number
	}
	return l.standardTime(cell)
}

func (l *Locale) standardNumber(cell string) string {
	parts := l.number.FindStringSubmatch(cell)
	if parts == nil {
		return ""
	}
	number := strings.Map(func(r rune) rune {
		switch {
		case r == '-' || r == '−':
			return '-'
		case '0' <= r && r <= '9':
			return r
		}
		return -1
	}, parts[1])
	if parts[2] != "" {
		number += "." + parts[2]
	}
	return number + parts[3]
}

func (l *Locale) standardTime(cell string) string {
	date, clock := cell, ""
	parts := dateAndClock.FindStringSubmatch(cell)
	if parts != nil {
		date, clock = parts[1], " "+standardClock(parts[2])
	}
	for _, layout := range l.dateLayouts {
		day, err := time.Parse(layout, date)
		if err == nil {
			return day.Format(time.DateOnly) + clock
		}
	}
	return ""
}

// standardClock gives the hour as two digits, from 00 to 23.
func standardClock(clock string) string {
	for _, layout := range []string{"3:04 PM", "3:04:05 PM"} {
		at, err := time.Parse(layout, strings.ToUpper(clock))
		if err == nil {
			return at.Format("15:04:05.999999999")
		}
	}
	if clock[1] == ':' {
		return "0" + clock
	}
	return clock
}

// localeVote finds the one locale in which all cells of a column can be read.
type localeVote struct {
	// asWritten is what the cells look like, and under what they look like in each of the locales.
	asWritten look
	under     [len(locales)]look
	// disagree is set once the locales give a cell different values.
	disagree bool
	// example is the first cell that needs a locale.
	example string
	// misfits has the first cell that each of the locales cannot read.
	misfits [len(locales)]cellAt
}

type cellAt struct {
	text string
	at   place
}

func (v *localeVote) see(cell string, l look, at place) {
	v.asWritten |= l
	if l&(ambiguous|looksFraction) == 0 { // it reads the same in all locales
		v.under[0] |= l
		v.under[1] |= l
	} else {
		v.readInLocales(cell, l)
	}
	for i, under := range v.under {
		if under&looksText != 0 && v.misfits[i].text == "" {
			v.misfits[i] = cellAt{strings.Clone(shown(cell)), at}
		}
	}
}

func (v *localeVote) readInLocales(cell string, l look) {
	if l&ambiguous != 0 && v.example == "" {
		v.example = strings.Clone(cell)
	}
	var values [len(locales)]string
	for i, locale := range locales {
		switch {
		case l == looksFraction && i == 0:
			values[i] = cell
			v.under[i] |= l
		case v.under[i]&looksText == 0:
			values[i] = locale.standardize(cell)
			v.under[i] |= lookOfCell(values[i], 0)
		}
	}
	v.disagree = v.disagree || values[0] != values[1]
}

// result returns the locale, and what the cells look like in it. It is nil if they need none, or if not just one reading is left.
func (v *localeVote) result() (*Locale, look) {
	reads := func(i int) bool { return v.under[i].only(numbers) || v.under[i].only(times) }
	switch {
	case v.asWritten&ambiguous == 0 || !reads(0) && !reads(1):
		return nil, v.asWritten
	case reads(0) && reads(1) && v.disagree:
		if v.asWritten&looksThousands != 0 {
			return nil, v.asWritten | looksGrouped // so that another input's fractions do not settle it
		}
		return nil, v.asWritten
	case reads(0):
		return locales[0], v.under[0]
	}
	return locales[1], v.under[1]
}

// whyNone names the cells that keep a column in a local spelling from having one locale. It is empty if none do.
func (v *localeVote) whyNone() string {
	first, second := v.misfits[0], v.misfits[1]
	switch {
	case v.asWritten&(looksGrouped|looksLocalDate) == 0 || first.text == "" || second.text == "":
		return ""
	case first == second:
		return fmt.Sprintf("%v has %q among values such as %s", first.at, first.text, quoted(v.example))
	case first.at.row > second.at.row:
		first, second = second, first
	}
	return fmt.Sprintf("%v has %q, but %v has %q", first.at, first.text, second.at, second.text)
}
