package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

// scenario is one subcommand, and one table of results.
type scenario struct {
	name, title string
	run         func(*bench, context.Context) ([]report.Row, error)
}

// bench is what all scenarios share.
type bench struct {
	rig       *rig.Rig
	runs      int
	quick     bool
	chartFile string
	out, log  io.Writer

	// label names the work in hand, for progress and profiles.
	label string
	// folder is empty when a scenario starts, and removed when it ends.
	folder string
	// bars, rowBars and catalogBars are for the charts of commits, rows and the catalog.
	bars, rowBars, catalogBars []report.Bar
}

// pick chooses between the full size and that of --quick.
func pick[T int | time.Duration](b *bench, full, quick T) T {
	if b.quick {
		return quick
	}
	return full
}

// measure runs scenarios and prints their tables. One that fails does not stop the rest.
func (b *bench) measure(ctx context.Context, list ...scenario) (failures error) {
	fmt.Fprintf(b.out, "%s/%s, %d cores, %s. Runs to a median: %d.\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), b.runs)
	if b.quick {
		fmt.Fprintln(b.out, "With --quick, sizes are tiny and the figures mean nothing.")
	}
	if b.rig.Stack.EmbeddedS3 {
		fmt.Fprintln(b.out, "MinIO is not installed: the object store is an embedded one, which is not durable.")
	}
	for _, s := range list {
		b.label = s.name
		fmt.Fprintf(b.log, "\n%s...\n", s.name)
		start := time.Now()
		rows, err := b.runInFolder(ctx, s)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		missing, ok := errors.AsType[rig.MissingError](err)
		if ok {
			rows = []report.Row{{Work: "The benchmark", Measured: "skipped: " + missing.Error()}}
		} else if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
			rows = []report.Row{{Work: "The benchmark", Target: "runs to its end", Measured: "failed: see the error at the end"}}
		}
		fmt.Fprintf(b.log, "%s took %s\n", s.name, time.Since(start).Round(time.Second))
		report.Print(b.out, s.title, rows)
	}
	return errors.Join(failures, b.writeChart())
}

func (b *bench) runInFolder(ctx context.Context, s scenario) (_ []report.Row, err error) {
	if b.folder, err = os.MkdirTemp("", "weirbench-"); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(b.folder) }()
	return s.run(b, ctx)
}

func (b *bench) writeChart() (err error) {
	if b.chartFile == "" {
		return nil
	}
	if len(b.bars)+len(b.rowBars)+len(b.catalogBars) == 0 {
		return errors.New("--chart needs the results of commits, rows, catalog, peers or all")
	}
	write := func(file, unit string, bars []report.Bar) {
		if len(bars) > 0 {
			title := fmt.Sprintf("%s a second on one table, %d cores", unit, runtime.NumCPU())
			err = errors.Join(err, os.WriteFile(file, report.Chart(title, bars), 0o644))
		}
	}
	write(b.chartFile, "Commits", b.bars)
	write(filepath.Join(filepath.Dir(b.chartFile), "rows.svg"), "Rows", b.rowBars)
	write(filepath.Join(filepath.Dir(b.chartFile), "catalog.svg"), "Iceberg commits", b.catalogBars)
	return err
}

// sample is what one run measured. A trial fills in the figures that it has.
type sample struct {
	// rate and failures are counts a second.
	rate, failures float64
	// seconds is the typical time of one operation, and p99 that of a slow one.
	seconds, p99 float64
	// erase and restore are the seconds that those took.
	erase, restore float64
	// flush is the table's median flush, in seconds.
	flush float64
	// published is the share of versions that the Delta log showed when the load ended.
	published float64
	peakBytes float64
	// lag is the p99 of the seconds until a version is published, and files those written a second.
	lag, files float64
	// bytes is the size of what was written.
	bytes float64
	// rows counts all that were committed, puts the objects that were stored for a million, and held the requests that were throttled.
	rows, puts, held float64
	// cpu is what one commit cost.
	cpu rig.CPU
}

// trial is one side of a comparison.
type trial struct {
	name string
	into *sample
	run  func(context.Context) (sample, error)
}

// compare runs the trials in turn, b.runs times over, so that a slow spell of the machine falls on all alike. Each gets
// the medians of its runs, but the highest of their peaks.
func (b *bench) compare(ctx context.Context, trials ...trial) error {
	scenario := b.label
	defer func() { b.label = scenario }()
	samples := make([][]sample, len(trials))
	for run := 1; run <= b.runs; run++ {
		for i, t := range trials {
			b.label = fmt.Sprintf("%s-%s-%d", scenario, t.name, run)
			s, err := t.run(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			fmt.Fprintf(b.log, "  %-28s %s\n", b.label, s.headline())
			samples[i] = append(samples[i], s)
		}
	}
	for i, t := range trials {
		*t.into = summarize(samples[i])
	}
	return nil
}

func (s sample) headline() string {
	if s.rate > 0 || s.seconds == 0 {
		return report.Number(s.rate) + " a second"
	}
	return report.Millis(s.seconds)
}

func summarize(samples []sample) sample {
	column := func(figure func(sample) float64) (values []float64) {
		for _, s := range samples {
			values = append(values, figure(s))
		}
		return values
	}
	var cpu rig.CPU
	for i := range cpu {
		cpu[i] = load.Median(column(func(s sample) float64 { return s.cpu[i] }))
	}
	return sample{
		cpu:       cpu,
		rate:      load.Median(column(func(s sample) float64 { return s.rate })),
		failures:  load.Median(column(func(s sample) float64 { return s.failures })),
		seconds:   load.Median(column(func(s sample) float64 { return s.seconds })),
		p99:       load.Median(column(func(s sample) float64 { return s.p99 })),
		erase:     load.Median(column(func(s sample) float64 { return s.erase })),
		restore:   load.Median(column(func(s sample) float64 { return s.restore })),
		flush:     load.Median(column(func(s sample) float64 { return s.flush })),
		published: load.Median(column(func(s sample) float64 { return s.published })),
		lag:       load.Median(column(func(s sample) float64 { return s.lag })),
		files:     load.Median(column(func(s sample) float64 { return s.files })),
		bytes:     load.Median(column(func(s sample) float64 { return s.bytes })),
		rows:      load.Median(column(func(s sample) float64 { return s.rows })),
		puts:      load.Median(column(func(s sample) float64 { return s.puts })),
		held:      slices.Max(column(func(s sample) float64 { return s.held })),
		peakBytes: slices.Max(column(func(s sample) float64 { return s.peakBytes })),
	}
}

// timings is the sample of operations that took so many seconds each.
func timings(seconds []float64) sample {
	return sample{seconds: load.Median(seconds), p99: load.Quantile(seconds, 0.99)}
}

// onServer makes a trial's run from work on a fresh server, whose peak memory it adds.
func (b *bench) onServer(work func(context.Context, *rig.Server) (sample, error)) func(context.Context) (sample, error) {
	return func(ctx context.Context) (s sample, err error) {
		err = b.rig.WithServer(ctx, func(server *rig.Server) (err error) {
			s, err = work(ctx, server)
			s.peakBytes = rig.PeakBytes(server.Process)
			return err
		})
		return s, err
	}
}
