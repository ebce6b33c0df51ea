// Package report prints measurements, as Markdown and as a chart.
package report

import (
	"fmt"
	"io"
	"math"

	"github.com/dustin/go-humanize"
)

const unmeasured = "not measured"

// Row is one measurement. One without a Target is shown for comparison.
type Row struct {
	Work, Target, Measured string
	Met                    bool
}

// Print writes one Markdown table under a heading.
func Print(w io.Writer, title string, rows []Row) {
	fmt.Fprintf(w, "\n### %s\n\n| Work | Target | Measured | Result |\n|---|---|---|---|\n", title)
	for _, row := range rows {
		result := ""
		if row.Met {
			result = "met"
		} else if row.Target != "" {
			result = "**not met**"
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s |\n", row.Work, row.Target, row.Measured, result)
	}
}

// Count writes a whole number with thousands separators.
func Count[T int | int64](n T) string { return humanize.Comma(int64(n)) }

// Number keeps one decimal only below 100.
func Number(n float64) string {
	switch {
	case math.IsNaN(n) || math.IsInf(n, 0):
		return unmeasured
	case math.Abs(n) < 100:
		return fmt.Sprintf("%.1f", n)
	}
	return Count(int64(math.Round(n)))
}

// Millis writes a time given in seconds.
func Millis(seconds float64) string { return withUnit(seconds*1e3, " ms") }

// Megabytes writes a size given in bytes, in millions of them.
func Megabytes(bytes float64) string { return withUnit(bytes/1e6, " MB") }

func withUnit(n float64, unit string) string {
	text := Number(n)
	if text != unmeasured {
		return text + unit
	}
	return unmeasured
}

// AtLeast is the row for a ratio that must reach a limit. of names what it is a multiple of.
func AtLeast(work, measured string, ratio, limit float64, of string) Row {
	return ratioRow(work, measured, ratio, fmt.Sprintf("at least %g × %s", limit, of), ratio >= limit)
}

// AtMost is like AtLeast, for a ratio that must not pass the limit.
func AtMost(work, measured string, ratio, limit float64, of string) Row {
	return ratioRow(work, measured, ratio, fmt.Sprintf("at most %g × %s", limit, of), ratio <= limit)
}

func ratioRow(work, measured string, ratio float64, target string, met bool) Row {
	return Row{Work: work, Target: target, Measured: fmt.Sprintf("%.2f ×: %s", ratio, measured), Met: met && !math.IsInf(ratio, 0)}
}

// Memory is the row for a peak that must stay under a limit, both in bytes.
func Memory(work string, peak, limit float64) Row {
	return Row{Work: work, Target: "under " + Megabytes(limit), Measured: Megabytes(peak), Met: peak < limit}
}
