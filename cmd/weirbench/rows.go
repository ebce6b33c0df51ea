package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/support/loop"
)

const (
	rowsPerRequest = 1000
	rowsMemory     = 512e6
	// rowColumns are those of python/rows.py.
	rowColumns = `"schema": [{"name": "id", "type": "long"},
		{"name": "at", "type": "timestamp"}, {"name": "user", "type": "long"}, {"name": "page", "type": "string"},
		{"name": "country", "type": "string"}, {"name": "amount", "type": "double"}, {"name": "mobile", "type": "boolean"}]`
	rowsTable = `{"partitionBy": ["day(at)"], "compaction": {"enabled": false}, ` + rowColumns + `}`
)

// withRows first has python/rows.py write the bodies of a scenario's requests into its folder.
func withRows(run func(*bench, context.Context) ([]report.Row, error)) func(*bench, context.Context) ([]report.Row, error) {
	return func(b *bench, ctx context.Context) ([]report.Row, error) {
		if _, err := b.rowsTask("make", float64(pick(b, 512, 4)))(ctx); err != nil {
			return nil, err
		}
		return run(b, ctx)
	}
}

func (b *bench) rowsTask(task string, amount float64) func(context.Context) (sample, error) {
	return func(ctx context.Context) (s sample, err error) {
		err = b.rig.WithSite(ctx, func(site *rig.Site) (err error) {
			s.rate, err = rig.RunScript[float64](ctx, site, rig.Readers, rowsScript, task, b.folder, fmt.Sprint(amount))
			return err
		})
		return s, err
	}
}

// oneRowEach is a plan whose requests have one of another plan's lines each.
func (b *bench) oneRowEach(clients int, lines load.Plan) load.Plan {
	plan := b.plan(clients)
	plan.Rows = &load.Rows{ContentType: api.FormatJSON, Bodies: slices.Collect(bytes.Lines(lines.Rows.Bodies[0]))}
	return plan
}

func (b *bench) rows(ctx context.Context) ([]report.Row, error) {
	asJSON, err := b.rowsPlan("json", api.FormatJSON)
	if err != nil {
		return nil, err
	}
	asArrow, err := b.rowsPlan("arrow", api.FormatArrow)
	if err != nil {
		return nil, err
	}
	crowd := b.plan(pick(b, 2000, 50))
	oneEach := b.oneRowEach(crowd.Clients, asJSON)

	var pyarrow, deltaRS, jsonRows, arrowRows, single, files sample
	err = b.compare(ctx,
		trial{"pyarrow", &pyarrow, b.rowsTask("pyarrow", b.span().Seconds())},
		trial{"json", &jsonRows, b.driveRows(asJSON, rowsPerRequest)},
		trial{"arrow", &arrowRows, b.driveRows(asArrow, rowsPerRequest)},
		trial{"delta-rs", &deltaRS, b.rowsTask("delta-rs", b.span().Seconds())},
		trial{"single", &single, b.driveRows(oneEach, 1)},
		trial{"files", &files, b.driveNew(uncompactedTable, crowd)},
	)
	if err != nil {
		return nil, err
	}
	b.rowBars = append(b.rowBars,
		report.Bar{Label: "Floor: pyarrow, JSON to one object", Rate: pyarrow.rate},
		report.Bar{Label: "Weir, JSON lines", Rate: jsonRows.rate, Weir: true},
		report.Bar{Label: "Weir, Arrow", Rate: arrowRows.rate, Weir: true},
		report.Bar{Label: "delta-rs, 1,000 rows a commit", Rate: deltaRS.rate},
	)
	lag := max(jsonRows.lag, arrowRows.lag, single.lag)
	return []report.Row{
		{Work: fmt.Sprintf("Floor: pyarrow turns lines of %d bytes into one object", len(asJSON.Rows.Bodies[0])/rowsPerRequest), Measured: pyarrow.rowsPerSecond()},
		report.AtLeast("JSON lines, 1,000 rows a request, 128 clients", jsonRows.rowsPerSecond()+", "+jsonRows.latencies(), jsonRows.rate/pyarrow.rate, 0.6, "the floor"),
		report.AtLeast("The same rows as Arrow", arrowRows.rowsPerSecond()+", "+arrowRows.latencies(), arrowRows.rate/jsonRows.rate, 2, "JSON"),
		{Work: "delta-rs, 1,000 rows a commit", Measured: deltaRS.rowsPerSecond()},
		report.AtLeast("One row a request, 2,000 clients", single.rowsPerSecond()+" against "+report.Number(files.rate), single.rate/files.rate, 0.7, "file commits"),
		{Work: "Their files a second, in one partition", Target: "at most 10", Measured: report.Number(single.files), Met: single.files <= 10},
		{Work: "From the answer to readable as Delta, the worst p99", Target: "under 2 s", Measured: report.Millis(lag), Met: lag < 2},
		jsonRows.costRow("1,000 rows of JSON"), arrowRows.costRow("1,000 rows of Arrow"),
		report.Memory("Peak server memory", summarize([]sample{jsonRows, arrowRows, single}).peakBytes, rowsMemory),
	}, nil
}

func (b *bench) rowsPlan(extension, contentType string) (load.Plan, error) {
	plan := b.plan(pick(b, 128, 4))
	plan.Rows = &load.Rows{ContentType: contentType}
	paths, err := filepath.Glob(filepath.Join(b.folder, "*."+extension))
	for i := 0; err == nil && i < len(paths); i++ {
		var body []byte
		body, err = os.ReadFile(paths[i])
		plan.Rows.Bodies = append(plan.Rows.Bodies, body)
	}
	return plan, err
}

func (s sample) rowsPerSecond() string { return report.Number(s.rate) + " rows/s" }

// driveRows sends rows to a new table.
func (b *bench) driveRows(plan load.Plan, rowsEach int64) func(context.Context) (sample, error) {
	return b.onServer(func(ctx context.Context, server *rig.Server) (sample, error) {
		if err := server.CreateTables(ctx, rowsTable, events); err != nil {
			return sample{}, err
		}
		return b.sendRows(ctx, server, plan, rowsEach)
	})
}

// sendRows sends rows to empty tables, among them events, and checks that they have exactly those that were committed.
func (b *bench) sendRows(ctx context.Context, server *rig.Server, plan load.Plan, rowsEach int64) (sample, error) {
	var result outcome
	start := time.Now()
	lags, err := publishLags(ctx, server, func() (err error) {
		result, err = b.send(ctx, server, plan)
		return err
	})
	if err != nil {
		return sample{}, err
	}
	var rows, files int64
	for _, name := range plan.Tables {
		t, err := server.Table(ctx, name)
		if err != nil {
			return sample{}, err
		}
		rows += t.Rows
		files += t.Files
	}
	want := (result.Committed + result.Accepted) * rowsEach
	if rows != want {
		return sample{}, fmt.Errorf("the tables have %d rows, but %d were taken", rows, want)
	}
	s := sampleOf(result)
	s.rate *= float64(rowsEach)
	s.rows, s.failures = float64(rows), float64(result.Failed)/plan.Span.Seconds()
	s.lag = load.Quantile(lags, 0.99)
	s.files = float64(files) / result.ended.Sub(start).Seconds()
	return s, nil
}

// publishLags watches the table while work runs, and returns for each version the seconds until it was published.
func publishLags(ctx context.Context, server *rig.Server, work func() error) (lags []float64, err error) {
	const interval = 25 * time.Millisecond
	working, done := context.WithCancel(ctx)
	var both errgroup.Group
	both.Go(func() error {
		defer done()
		return work()
	})
	both.Go(func() error {
		var seenAt []time.Time
		for (working.Err() == nil || len(lags) < len(seenAt)) && loop.Sleep(ctx, interval) {
			t, err := server.Table(ctx, events)
			if err != nil {
				return err
			}
			for int64(len(seenAt)) < t.Version {
				seenAt = append(seenAt, time.Now().Add(-interval))
			}
			for int64(len(lags)) < t.PublishedVersion {
				lags = append(lags, time.Since(seenAt[len(lags)]).Seconds())
			}
		}
		return nil
	})
	err = both.Wait()
	return lags, err
}
