package rows

import (
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// Readers spell years with four digits.
const (
	minSeconds = -62_135_596_800
	maxSeconds = 253_402_300_799
)

const tooFine = "is finer than a microsecond"

// moment is a date or a time as it was written.
type moment struct {
	at              time.Time
	hasClock, zoned bool
	// tooFine is set if digits beyond nanoseconds were dropped.
	tooFine bool
}

// parseMoment reads the extended forms of ISO 8601, with T or a space.
func parseMoment(text string) (m moment, ok bool) {
	const dateBytes, minuteBytes, nanoBytes = len(time.DateOnly), len("15:04"), len("15:04:05.999999999")
	if len(text) < dateBytes || text[len("2006")] != '-' {
		return m, false
	}
	date, clock, zone := text[:dateBytes], "00:00:00", "Z"
	if len(text) > dateBytes {
		if text[dateBytes] != 'T' && text[dateBytes] != 't' && text[dateBytes] != ' ' {
			return m, false
		}
		m.hasClock = true
		clock = text[dateBytes+1:]
		end := strings.IndexFunc(clock, func(r rune) bool { return r > ':' || r == '+' || r == '-' || r == ' ' })
		if end >= 0 {
			m.zoned = true
			clock, zone = clock[:end], fullZone(strings.TrimSpace(clock[end:]))
		}
	}
	if len(clock) == minuteBytes {
		clock += ":00"
	}
	m.tooFine = len(clock) > nanoBytes && strings.Trim(clock[nanoBytes:], "0") != ""
	var err error
	m.at, err = time.Parse(time.RFC3339, date+"T"+clock+zone)
	return m, err == nil
}

// fullZone spells a zone as RFC 3339 does.
func fullZone(zone string) string {
	switch {
	case zone == "z" || zone == "UTC":
		return "Z"
	case len(zone) == len("+05"):
		return zone + ":00"
	case len(zone) == len("+0530"):
		return zone[:3] + ":" + zone[3:]
	}
	return zone
}

func (d *decoder) appendTimeText(m *member, text string) string {
	given, ok := parseMoment(text)
	if ok {
		return d.appendMoment(m, given)
	}
	_, isNumber := parseDecimal(text)
	switch {
	case isNumber:
		return d.appendEpoch(m, text)
	case localDate.MatchString(strings.Clone(text)):
		return "is a date in a local spelling, where day and month can be mistaken: " + dateAdvice
	}
	return m.mismatch() + ": " + dateAdvice
}

func (d *decoder) appendMoment(m *member, given moment) string {
	seconds := given.at.Unix()
	if d.events != nil {
		given.at, given.tooFine = given.at.Add(-time.Duration(given.at.Nanosecond()%1000)), false
	}
	switch {
	case m.Type.Kind != schema.Date && m.Type.Kind != schema.Timestamp:
		return m.mismatch()
	case seconds < minSeconds || seconds > maxSeconds:
		return "is not in the years 1 to 9999"
	case given.tooFine || given.at.Nanosecond()%1000 != 0:
		return tooFine
	case m.Type.Kind == schema.Timestamp && given.zoned && !m.Type.Zoned:
		return "has a zone, which the type timestamp_ntz would lose"
	case m.Type.Kind == schema.Timestamp:
		d.row = packed.AppendInteger(d.row, given.at.UnixMicro())
		return ""
	}
	_, offset := given.at.Zone()
	if offset != 0 || seconds%packed.SecondsPerDay != 0 || given.at.Nanosecond() != 0 {
		return "has a time of day or a zone, which the type date would lose"
	}
	d.row = packed.AppendInteger(d.row, seconds/packed.SecondsPerDay)
	return ""
}

// appendEpoch reads an event's number as a time since 1970. Its size tells the unit: up to the year 5138 it counts seconds, and else
// the coarsest of milliseconds, microseconds and nanoseconds that stays within that.
func (d *decoder) appendEpoch(m *member, text string) string {
	const secondsDigits, microsDigits, maxDigits = 11, 6, 20
	if d.events == nil || m.Type.Kind != schema.Timestamp || len(text) > maxScalarBytes {
		return m.notNumeric()
	}
	n, _ := parseDecimal(text)
	wholeDigits := len(n.digits) + n.exponent
	if wholeDigits > maxDigits {
		return outOfRange(m)
	}
	n.exponent += microsDigits - (max(0, wholeDigits-secondsDigits)+2)/3*3
	if n.exponent < 0 {
		n.digits, n.exponent = n.digits[:max(0, len(n.digits)+n.exponent)], 0
	}
	micros, _ := strconv.ParseInt(n.scaled(0), 10, 64) // it has 17 digits at most
	return d.appendMoment(m, moment{at: time.UnixMicro(micros).UTC()})
}

func (d *decoder) appendClockText(m *member, text string) string {
	given, ok := parseMoment("1970-01-01T" + text)
	switch {
	case !ok || given.zoned:
		return m.mismatch() + ": write it as in 14:30:00, without a zone"
	case given.tooFine:
		return tooFine
	}
	return d.appendClock(m, time.Duration(given.at.UnixNano()))
}

func (d *decoder) appendClock(m *member, sinceMidnight time.Duration) string {
	switch {
	case !m.Type.Clock || sinceMidnight < 0 || sinceMidnight >= packed.SecondsPerDay*time.Second:
		return m.mismatch()
	case sinceMidnight%time.Microsecond != 0 && d.events == nil:
		return tooFine
	}
	d.row = packed.AppendInteger(d.row, sinceMidnight.Microseconds())
	return ""
}
