package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/model/objectkey"
)

// This file sends rows in shapes that would each make very many files if an answer waited for them. Tables have their default
// settings, and a real compactor runs.

const slowStorePut = 50 * time.Millisecond

// rowLoad is one run on a site of its own.
type rowLoad struct {
	load.Plan
	rowsEach int64
	// partitions, names and putDelay may be 0.
	partitions, names int
	putDelay          time.Duration
}

func partitionedBy(partitions int) string {
	if partitions == 0 {
		return `{"partitionBy": ["day(at)"], ` + rowColumns + `}`
	}
	return fmt.Sprintf(`{"partitionBy": ["bucket(%d, user)"], %s}`, partitions, rowColumns)
}

// withCompactor calls use with a replica that has the load's tables.
func (b *bench) withCompactor(ctx context.Context, l *rowLoad, use func(*rig.Server) error) error {
	return b.rig.WithSite(ctx, func(site *rig.Site) error {
		if l.putDelay > 0 {
			site.DelayPuts(l.putDelay)
		}
		server, tokens, err := site.ServeWithTokens(ctx, max(1, l.names))
		if err != nil {
			return err
		}
		rows := *l.Rows
		rows.Tokens, l.Rows = tokens, &rows
		if _, err := server.Compactor(ctx); err != nil {
			return err
		}
		if err := server.CreateTables(ctx, partitionedBy(l.partitions), l.Tables...); err != nil {
			return err
		}
		// New tables get their Delta logs meanwhile.
		if err := server.AwaitCalm(ctx); err != nil {
			return err
		}
		return use(server)
	})
}

func (b *bench) driveLoad(l rowLoad) func(context.Context) (sample, error) {
	return func(ctx context.Context) (s sample, err error) {
		err = b.withCompactor(ctx, &l, func(server *rig.Server) error {
			before, err := b.countPuts(ctx, server)
			if err != nil {
				return err
			}
			if s, err = b.sendRows(ctx, server, l.Plan, l.rowsEach); err != nil {
				return err
			}
			s.peakBytes = rig.PeakBytes(server.Process)
			if s.held, err = server.Metric(ctx, "weir_held_seconds_count"); err != nil {
				return err
			}
			after, err := b.countPuts(ctx, server)
			s.puts = (after - before) / s.rows * 1e6
			return err
		})
		return s, err
	}
}

// countPuts counts the objects in the site's bucket. Only rows objects have been deleted by now, and a metric counts those.
func (b *bench) countPuts(ctx context.Context, server *rig.Server) (float64, error) {
	puts, err := server.Metric(ctx, "weir_rows_objects_total")
	if err != nil {
		return 0, err
	}
	for object, err := range b.rig.Objects.List(ctx, objectkey.Location{Bucket: server.Site.Bucket}, "") {
		if err != nil {
			return 0, err
		}
		if !strings.HasSuffix(object.Key, ".rows") {
			puts++
		}
	}
	return puts, nil
}

// once is compare for runs that are long enough to need no repeats.
func (b *bench) once(ctx context.Context, trials ...trial) error {
	runs := b.runs
	defer func() { b.runs = runs }()
	b.runs = 1
	return b.compare(ctx, trials...)
}

// lasting gives a plan so many seconds.
func (b *bench) lasting(seconds int, plan load.Plan) load.Plan {
	plan.Span = pick(b, time.Duration(seconds)*time.Second, time.Second)
	return plan
}

// describeLoad gives a load's rate with its costs.
func (s sample) describeLoad() string {
	return fmt.Sprintf("%s, %s; %s PUTs for a million rows; in Delta after %.1f s (p99); %s requests throttled",
		s.rowsPerSecond(), s.latencies(), report.Number(s.puts), s.lag, report.Count(int64(s.held)))
}

func (b *bench) rowSenders(ctx context.Context) ([]report.Row, error) {
	lines, err := b.rowsPlan("json", api.FormatJSON)
	if err != nil {
		return nil, err
	}
	count := pick(b, 1000, 20)
	crowd := rowLoad{Plan: b.lasting(15, b.oneRowEach(count, lines)), rowsEach: 1}
	named, spread := crowd, crowd
	named.names = count
	spread.Plan = b.lasting(45, crowd.Plan)
	spread.Tables = append(tableNames(count-1), events)
	slowCrowd, slowSpread := crowd, spread
	slowCrowd.putDelay, slowSpread.putDelay = slowStorePut, slowStorePut

	var files, lone, one, names, many, slowOne, slowMany sample
	err = b.once(ctx,
		trial{"lone-files", &files, b.driveNew(uncompactedTable, b.lasting(10, b.plan(1)))},
		trial{"lone", &lone, b.driveLoad(rowLoad{Plan: b.lasting(10, b.oneRowEach(1, lines)), rowsEach: 1})},
		trial{"names", &names, b.driveLoad(named)},
		trial{"one", &one, b.driveLoad(crowd)},
		trial{"many", &many, b.driveLoad(spread)},
		trial{"slow-one", &slowOne, b.driveLoad(slowCrowd)},
		trial{"slow-many", &slowMany, b.driveLoad(slowSpread)},
	)
	quick := func(s sample) report.Row {
		return report.Row{Work: "Their p50", Target: "under 1 s", Measured: report.Millis(s.seconds), Met: s.seconds < 1}
	}
	return []report.Row{
		{Work: "One writer's file commits", Measured: files.throughput()},
		report.AtLeast("One sender, a row a request", lone.describeLoad(), lone.rate/files.rate, 0.5, "those"),
		{Work: "1,000 clients, a row a request, one table and name", Measured: one.describeLoad()},
		report.AtLeast("The same under 1,000 names", names.describeLoad(), names.rate/one.rate, 0.9, "one name"),
		report.AtLeast("The same to 1,000 tables", many.describeLoad(), many.rate/one.rate, 0.2, "one table"), quick(many),
		{Work: "One table, 50 ms added to every PUT", Measured: slowOne.describeLoad()},
		report.AtLeast("1,000 tables, the same", slowMany.describeLoad(), slowMany.rate/slowOne.rate, 0.2, "one table"), quick(slowMany),
		report.Memory("Peak server memory", summarize([]sample{lone, one, names, many, slowMany}).peakBytes, rowsMemory),
	}, err
}

func (b *bench) rowPartitions(ctx context.Context) ([]report.Row, error) {
	lines, err := b.rowsPlan("json", api.FormatJSON)
	if err != nil {
		return nil, err
	}
	lines.Clients = pick(b, 32, 4)
	in := func(partitions, seconds int) func(context.Context) (sample, error) {
		return b.driveLoad(rowLoad{Plan: b.lasting(seconds, lines), rowsEach: rowsPerRequest, partitions: partitions})
	}
	var one, hundred, thousand, beside sample
	err = b.once(ctx,
		trial{"hundred", &hundred, in(100, 60)},
		trial{"one", &one, in(1, 30)},
		trial{"thousand", &thousand, in(pick(b, 1000, 100), 300)},
		trial{"beside", &beside, b.besideScattered(lines)},
	)
	return []report.Row{
		{Work: "One partition, 32 writers, 1,000 rows a request", Measured: one.describeLoad()},
		report.AtLeast("100 partitions, for a minute", hundred.describeLoad(), hundred.rate/one.rate, 0.7, "one partition"),
		{Work: "Their requests that were throttled", Target: "none", Measured: report.Count(int64(hundred.held)), Met: hundred.held == 0},
		report.AtLeast("1,000 partitions, for five minutes", thousand.describeLoad(), thousand.rate/one.rate, 0.2, "one partition"),
		{
			Work: "One sender beside eight tables that take 500 partitions a request", Target: "p50 under 200 ms",
			Measured: fmt.Sprintf("%s; in Delta after %.1f s (p99)", beside.latencies(), beside.lag), Met: beside.seconds < 0.2,
		},
		one.costRow("one partition"), hundred.costRow("100 partitions"), thousand.costRow("1,000 partitions"),
		report.Memory("Peak server memory", summarize([]sample{one, hundred, thousand, beside}).peakBytes, rowsMemory),
	}, err
}

// besideScattered measures one sender while other tables take all the rows that they can.
func (b *bench) besideScattered(lines load.Plan) func(context.Context) (sample, error) {
	return func(ctx context.Context) (s sample, err error) {
		others := rowLoad{Plan: b.lasting(30, lines), partitions: pick(b, 500, 20)}
		others.Tables, others.Clients = tableNames(8), 8
		err = b.withCompactor(ctx, &others, func(server *rig.Server) error {
			if err := server.CreateTables(ctx, partitionedBy(0), events); err != nil {
				return err
			}
			quiet := b.lasting(30, b.oneRowEach(1, lines))
			quiet.Rows.Tokens = others.Rows.Tokens
			var both errgroup.Group
			both.Go(func() error {
				_, err := b.run(ctx, server.Process, others.Plan)
				return err
			})
			s, err = b.sendRows(ctx, server, quiet, 1)
			s.peakBytes = rig.PeakBytes(server.Process)
			return errors.Join(err, both.Wait())
		})
		return s, err
	}
}

func (b *bench) rowSizes(ctx context.Context) ([]report.Row, error) {
	lines, err := b.rowsPlan("json", api.FormatJSON)
	if err != nil {
		return nil, err
	}
	of := func(requests int, compress bool) func(context.Context) (sample, error) {
		bodies := lines.Rows.Bodies[:min(requests, len(lines.Rows.Bodies))]
		plan := b.lasting(6, b.plan(4))
		plan.Rows = &load.Rows{ContentType: api.FormatJSON, Bodies: [][]byte{bytes.Join(bodies, nil)}}
		if compress {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, _ = w.Write(plan.Rows.Bodies[0]) // a buffer takes all
			_ = w.Close()
			plan.Rows.Encoding, plan.Rows.Bodies[0] = "gzip", packed.Bytes()
		}
		return b.driveRows(plan, int64(len(bodies))*rowsPerRequest)
	}
	var plain, same, larger sample
	err = b.compare(ctx, trial{"plain", &plain, of(50, false)}, trial{"gzip", &same, of(50, true)}, trial{"larger", &larger, of(300, true)})
	return []report.Row{
		{Work: "7 MB of JSON a request, 4 clients", Measured: plain.rowsPerSecond()},
		report.AtLeast("The same as gzip", same.rowsPerSecond(), same.rate/plain.rate, 0.7, "plain"),
		report.AtLeast("43 MB as gzip", larger.rowsPerSecond(), larger.rate/plain.rate, 0.7, "plain"),
		report.Memory("Peak server memory", summarize([]sample{plain, same, larger}).peakBytes, rowsMemory),
	}, err
}
