package main

import (
	"bytes"
	"context"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
)

func (b *bench) events(ctx context.Context) ([]report.Row, error) {
	asRows, err := b.rowsPlan("json", api.FormatJSON)
	if err != nil {
		return nil, err
	}
	fitting, mixed := asRows, asRows
	fitting.Rows = &load.Rows{ContentType: api.FormatJSON, Bodies: asRows.Rows.Bodies, AsEvents: true}
	mixed.Rows = &load.Rows{ContentType: api.FormatJSON, AsEvents: true}
	for _, body := range asRows.Rows.Bodies {
		lines := bytes.SplitAfter(body, []byte("\n"))
		for i := 0; i < len(lines); i += 10 {
			lines[i] = bytes.Replace(lines[i], []byte("{"), []byte(`{"unknown":"value",`), 1)
		}
		mixed.Rows.Bodies = append(mixed.Rows.Bodies, bytes.Join(lines, nil))
	}
	var rows, fit, rescued sample
	err = b.compare(ctx,
		trial{"rows", &rows, b.driveRows(asRows, rowsPerRequest)},
		trial{"events", &fit, b.driveRows(fitting, rowsPerRequest)},
		trial{"rescued", &rescued, b.driveRows(mixed, rowsPerRequest)},
	)
	return []report.Row{
		{Work: "JSON lines as rows", Measured: rows.rowsPerSecond()},
		report.AtLeast("The same as events", fit.rowsPerSecond(), fit.rate/rows.rate, 0.9, "rows"),
		report.AtLeast("With a value rescued from every tenth", rescued.rowsPerSecond(), rescued.rate/rows.rate, 0.7, "rows"),
	}, err
}
