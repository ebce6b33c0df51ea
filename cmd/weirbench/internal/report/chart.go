package report

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"slices"
)

// Bar is one rate in the chart. Weir's own are coloured, and those beside it grey.
type Bar struct {
	Label string
	Rate  float64
	Weir  bool
}

// Chart draws the bars as SVG on a linear scale, slowest first.
func Chart(title string, bars []Bar) []byte {
	const (
		width, labelWidth, longestBar = 720, 270, 370
		top, rowHeight, barHeight     = 48, 30, 20
	)
	bars = slices.SortedFunc(slices.Values(bars), func(a, b Bar) int { return cmp.Compare(a.Rate, b.Rate) })
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="14" fill="#1f2328">
<title>%[3]s</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="16" y="28" font-size="16" font-weight="600">%[3]s</text>
`, width, top+rowHeight*len(bars)+8, html.EscapeString(title))
	for i, bar := range bars {
		y := top + i*rowHeight
		length := max(1, longestBar*bar.Rate/max(1, bars[len(bars)-1].Rate))
		colour := "#8c959f"
		if bar.Weir {
			colour = "#0969da"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-10, y+15, html.EscapeString(bar.Label))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, labelWidth, y, length, barHeight, colour)
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d">%s</text>`+"\n", labelWidth+length+8, y+15, Number(bar.Rate))
	}
	return append(svg.Bytes(), "</svg>\n"...)
}
