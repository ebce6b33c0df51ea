package rows

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// look is a set of the things that a field's values have looked like.
type look uint

const (
	looksBoolean look = 1 << iota
	looksLong
	looksHuge // a whole number in JSON that a long cannot hold
	looksFraction
	looksNotFinite
	looksThousands // 1.234, in a file with semicolons
	looksGrouped
	looksDate
	looksLocalTime
	looksInstant
	looksLocalDate
	looksText
	looksStruct
	looksArray

	numbers   = looksLong | looksHuge | looksFraction | looksNotFinite | looksThousands
	times     = looksDate | looksLocalTime | looksInstant
	ambiguous = looksThousands | looksGrouped | looksLocalDate
)

// only reports whether there are looks, and all of them are among those allowed.
func (l look) only(allowed look) bool { return l != 0 && l&^allowed == 0 }

// typesByLook has the narrower types first.
var typesByLook = []struct {
	name  string
	takes look
}{
	{"boolean", looksBoolean},
	{"long", looksLong},
	{"decimal(38,0)", looksLong | looksHuge},
	{"double", numbers},
	{"date", looksDate},
	{"timestamp_ntz", looksDate | looksLocalTime},
	{"timestamp", times},
	{"struct", looksStruct},
	{"array", looksArray},
}

func lookOfJSON(value jsontext.Value) look {
	switch value.Kind() {
	case 't', 'f':
		return looksBoolean
	case '0':
		return lookOfNumber(string(value))
	case '"':
		return lookOfTime(string(unquote(value)))
	}
	return 0
}

func lookOfNumber(text string) look {
	unsigned, _ := cutSign(text)
	if !isDigits(unsigned) {
		return looksFraction
	}
	if _, err := strconv.ParseInt(text, 10, 64); err != nil {
		return looksHuge
	}
	return looksLong
}

func lookOfTime(text string) look {
	if len(text) > maxScalarBytes {
		return looksText
	}
	given, ok := parseMoment(text)
	switch {
	case !ok || given.tooFine || given.at.Nanosecond()%1000 != 0 || given.at.Year() < 1:
		return looksText
	case given.zoned:
		return looksInstant
	case given.hasClock:
		return looksLocalTime
	}
	return looksDate
}

// lookOfCell takes for text whatever a number would not give back, such as leading zeros or a plus.
func lookOfCell(cell string, delimiter rune) look {
	cell = strings.TrimSpace(cell)
	if cell == "" || len(cell) > maxScalarBytes {
		return looksText
	}
	l := lookOfNumberCell(cell, delimiter)
	if l != 0 {
		return l
	}
	l = lookOfTime(cell)
	switch {
	case l != looksText:
		return l
	case strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false"):
		return looksBoolean
	case slices.Contains([]string{"nan", "inf", "-inf", "infinity", "-infinity"}, strings.ToLower(cell)):
		return looksNotFinite
	case groupedNumber.MatchString(cell) || locales[0].number.MatchString(cell) || locales[1].number.MatchString(cell):
		return looksGrouped
	case localDate.MatchString(cell) || locales[0].standardTime(cell) != "":
		return looksLocalDate
	}
	return looksText
}

// lookOfNumberCell gives 0 for a cell that is no number.
func lookOfNumberCell(cell string, delimiter rune) look {
	const maxDoubleDigits = 17
	unsigned, _ := cutSign(cell)
	whole, fraction, rest := cutNumber(unsigned)
	// Nearly all numbers are so plain and short that they need no parsing.
	isShort := rest == "" && whole != "" && len(unsigned) <= maxDoubleDigits
	var n decimal
	if !isShort {
		var isNumber bool
		n, isNumber = parseDecimal(cell)
		if !isNumber {
			return 0
		}
	}
	switch {
	case cell[0] == '+' || len(whole) > 1 && whole[0] == '0':
		return looksText
	case delimiter == ';' && len(fraction) == 3 && thousands.MatchString(cell):
		return looksThousands
	case isShort && whole == unsigned:
		return looksLong
	case isShort:
		return looksFraction
	}
	l := lookOfNumber(cell)
	_, err := strconv.ParseFloat(cell, 64)
	if l == looksHuge || l == looksFraction && (err != nil || len(n.digits) > maxDoubleDigits) {
		return looksText
	}
	return l
}
