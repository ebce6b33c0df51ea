package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/support/loop"
)

const (
	keyedTable = `{"schema": [{"name": "id", "type": "long"}, {"name": "owner", "type": "long"}, {"name": "page", "type": "string"},
		{"name": "amount", "type": "double"}], "key": ["id"]}`
	upsertRows, loadRows = 1000, 50_000
)

// upsertTimes are rows a second, and the time of a scan afterwards.
type upsertTimes struct{ Rate, Seconds float64 }

func (b *bench) keyedRows() int { return pick(b, 2_000_000, 20_000) }

func (b *bench) upsertSpan() time.Duration { return pick(b, 15*time.Second, time.Second) }

// keyedSite is a keyed table with a compactor.
type keyedSite struct {
	*rig.Server
	rows int
	dice *rand.Rand
}

func (b *bench) withKeyedTable(ctx context.Context, rows int, use func(keyedSite) error) error {
	return b.rig.WithServer(ctx, func(server *rig.Server) error {
		k := keyedSite{server, rows, rand.New(rand.NewPCG(1, 0))}
		_, err := server.Compactor(ctx)
		if err := cmp.Or(err, server.CreateTables(ctx, keyedTable, events)); err != nil {
			return err
		}
		for first := 0; first < rows; first += loadRows {
			if _, err := k.send(ctx, min(loadRows, rows-first), func(i int) int { return first + i }); err != nil {
				return err
			}
		}
		if err := k.compact(ctx); err != nil {
			return err
		}
		return use(k)
	})
}

func (k keyedSite) send(ctx context.Context, count int, id func(int) int) (receipt api.Receipt, err error) {
	body := make([]byte, 0, 80*count)
	for i := range count {
		body = strconv.AppendInt(append(body, `{"id":`...), int64(id(i)), 10)
		body = strconv.AppendInt(append(body, `,"owner":`...), k.dice.Int64N(1_000_000), 10)
		body = strconv.AppendInt(append(body, `,"page":"/page/`...), k.dice.Int64N(1000), 10)
		body = append(strconv.AppendFloat(append(body, `","amount":`...), float64(k.dice.IntN(100_000))/100, 'f', 2, 64), "}\n"...)
	}
	return k.API.UpsertRows(ctx, events, api.Rows{Data: body})
}

func (k keyedSite) upsert(ctx context.Context) (api.Receipt, error) {
	return k.send(ctx, upsertRows, func(int) int { return k.dice.IntN(k.rows) })
}

// compact merges the table until that plans nothing more.
func (k keyedSite) compact(ctx context.Context) error {
	err := rig.Await(ctx, "compaction", 200*time.Millisecond, func() (bool, error) {
		if err := k.planAll(ctx); err != nil {
			return false, err
		}
		for _, state := range []string{"queued", "leased"} {
			open, err := api.Value(k.API.ListJobsWithResponse(ctx, events, &api.ListJobsParams{State: &state}))
			if err != nil || len(open.Jobs) > 0 {
				return false, err
			}
		}
		return true, nil
	})
	return cmp.Or(err, awaitPublished(ctx, k.Server))
}

func (k keyedSite) planAll(ctx context.Context) error {
	_, err := k.Do(ctx, http.MethodPost, "/tables/"+events+"/compactions", "{}")
	return err
}

// flatOut has each sender wait for each answer. Its time ends once Delta's readers see the last rows.
func (b *bench) flatOut(ctx context.Context, k keyedSite, senders int) (rate float64, err error) {
	var sent atomic.Int64
	start := time.Now()
	err = k.Profile(ctx, b.label, b.upsertSpan(), func() error {
		var all errgroup.Group
		for range senders {
			own := keyedSite{k.Server, k.rows, rand.New(rand.NewPCG(k.dice.Uint64(), 0))}
			all.Go(func() (err error) {
				for ; err == nil && time.Since(start) < b.upsertSpan(); sent.Add(upsertRows) {
					_, err = own.upsert(ctx)
				}
				return err
			})
		}
		err := cmp.Or(all.Wait(), awaitPublished(ctx, k.Server))
		rate = float64(sent.Load()) / time.Since(start).Seconds()
		return err
	})
	return rate, err
}

// scan has Polars read the table as Delta, and check that it has each key once.
func (k keyedSite) scan(ctx context.Context) (seconds float64, err error) {
	t, err := k.Table(ctx, events)
	if err != nil {
		return 0, err
	}
	times, err := rig.RunScript[upsertTimes](ctx, k.Site, rig.Readers, upsertsScript, "scan", strconv.Itoa(k.rows), t.Location)
	return times.Seconds, err
}

func (b *bench) weirUpserts(rows, senders int, after func(context.Context, keyedSite) (float64, error)) func(context.Context) (sample, error) {
	return func(ctx context.Context) (s sample, err error) {
		err = b.withKeyedTable(ctx, rows, func(k keyedSite) (err error) {
			if s.rate, err = b.flatOut(ctx, k, senders); err != nil {
				return err
			}
			s.peakBytes = rig.PeakBytes(k.Process)
			s.seconds, err = after(ctx, k)
			return err
		})
		return s, err
	}
}

func scanAfter(ctx context.Context, k keyedSite) (float64, error) { return k.scan(ctx) }

func (b *bench) peerUpserts(python rig.Python, peer string) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		var times upsertTimes
		err := b.rig.WithSite(ctx, func(site *rig.Site) (err error) {
			if peer == "flink" {
				times, err = rig.RunJava[upsertTimes](ctx, site, rig.Java{Source: flinkProgram, Jars: []string{"flink"}}, strconv.Itoa(b.keyedRows()))
				return err
			}
			times, err = rig.RunScript[upsertTimes](ctx, site, python, upsertsScript, peer, strconv.Itoa(b.keyedRows()), fmt.Sprint(b.upsertSpan().Seconds()))
			return err
		})
		return sample{rate: times.Rate, seconds: times.Seconds}, err
	}
}

func (b *bench) upserts(ctx context.Context) ([]report.Row, error) {
	peers := []struct {
		label  string
		python rig.Python
		name   string
		factor float64
	}{
		{"delta-rs's merge", rig.Readers, "delta", 50}, {"PyIceberg's upsert", rig.Readers, "iceberg", 50},
		{"DuckLake's merge", rig.Peers, "ducklake", 2}, {"Paimon's Python writer", rig.Peers, "paimon", 2},
		{"Flink's upsert sink, as one stream to a local folder", "", "flink", 2},
	}
	var weir, eight sample
	trials := []trial{{"weir", &weir, b.weirUpserts(b.keyedRows(), 1, scanAfter)}, {"weir-8", &eight, b.weirUpserts(b.keyedRows(), 8, scanAfter)}}
	for _, peer := range peers {
		trials = append(trials, trial{peer.name, new(sample), b.peerUpserts(peer.python, peer.name)})
	}
	if err := b.compare(ctx, trials...); err != nil {
		return nil, err
	}
	describe := func(s sample) string {
		if s.seconds == 0 {
			return report.Number(s.rate) + " rows/s, then no right scan within a minute"
		}
		return fmt.Sprintf("%s rows/s, then a scan in %s", report.Number(s.rate), report.Millis(s.seconds))
	}
	rows := []report.Row{{Work: "Weir, on " + report.Count(b.keyedRows()) + " rows, with one sender", Measured: describe(weir)}, {Work: "With eight", Measured: describe(eight)}}
	for i, peer := range peers {
		theirs := *trials[i+2].into
		rows = append(rows, report.AtLeast("Against "+peer.label, describe(theirs), weir.rate/theirs.rate, peer.factor, "its rate"))
	}
	return rows, nil
}

// takeOver kills the replica with rows unwritten, and times another that has no indexes until it has published them.
func takeOver(ctx context.Context, k keyedSite) (seconds float64, err error) {
	next, err := k.Site.Serve(ctx)
	if err != nil {
		return 0, err
	}
	_, err = k.upsert(ctx)
	if err := cmp.Or(err, k.Kill()); err != nil {
		return 0, err
	}
	start := time.Now()
	k.Server = next
	_, err = k.upsert(ctx)
	err = cmp.Or(err, awaitPublished(ctx, next))
	return time.Since(start).Seconds(), err
}

func (b *bench) largeUpserts(ctx context.Context) ([]report.Row, error) {
	const maxPeakBytes, maxTakeoverSeconds = 1 << 30, 10
	var small, large sample
	err := b.compare(ctx, trial{"small", &small, b.weirUpserts(b.keyedRows(), 1, takeOver)}, trial{"large", &large, b.weirUpserts(10*b.keyedRows(), 1, takeOver)})
	rows := report.Count(10*b.keyedRows()) + " rows"
	return []report.Row{
		report.AtLeast("On "+rows, report.Number(large.rate)+" rows/s", large.rate/small.rate, 0.5, "the rate on a tenth"),
		report.Memory("The replica, from loading them on", large.peakBytes, maxPeakBytes),
		{Work: "Another replica takes over", Target: "within 10 s", Measured: report.Millis(large.seconds), Met: large.seconds < maxTakeoverSeconds},
	}, err
}

// steadily upserts at a rate, and returns how long each answer's rows took to reach Delta.
func (k keyedSite) steadily(ctx context.Context, rate float64, span time.Duration) (lags []float64, err error) {
	type answer struct {
		version int64
		at      time.Time
	}
	interval := time.Duration(upsertRows / rate * float64(time.Second))
	answers := make(chan answer, span/interval+1)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(answers)
		start := time.Now()
		for due := start; due.Sub(start) < span && loop.Sleep(ctx, time.Until(due)); due = due.Add(interval) {
			receipt, err := k.upsert(ctx)
			if err != nil {
				return err
			}
			answers <- answer{receipt.Version, time.Now()}
		}
		return nil
	})
	group.Go(func() error {
		var published int64
		for a := range answers {
			err := rig.Await(ctx, "the Delta log", 20*time.Millisecond, func() (bool, error) {
				if published >= a.version {
					return true, nil
				}
				t, err := k.Table(ctx, events)
				published = t.PublishedVersion
				return published >= a.version, err
			})
			if err != nil {
				return err
			}
			lags = append(lags, time.Since(a.at).Seconds())
		}
		return nil
	})
	err = group.Wait()
	return lags, err
}

func (b *bench) longUpserts(ctx context.Context) (rows []report.Row, err error) {
	const maxLagSeconds = 2
	err = b.withKeyedTable(ctx, b.keyedRows(), func(k keyedSite) error {
		rate, err := b.flatOut(ctx, k, 1)
		if err != nil {
			return err
		}
		start := time.Now()
		lags, err := k.steadily(ctx, rate/2, pick(b, 10*time.Minute, 2*time.Second))
		held := float64(len(lags)*upsertRows) / time.Since(start).Seconds()
		if err != nil {
			return err
		}
		after, err := k.scan(ctx)
		if err := cmp.Or(err, k.compact(ctx)); err != nil {
			return err
		}
		compacted, err := k.scan(ctx)
		p99 := load.Quantile(lags, 0.99)
		rows = []report.Row{
			{
				Work: fmt.Sprintf("From answer to Delta, at %s rows/s of %s", report.Number(held), report.Number(rate)), Target: "p99 under 2 s",
				Measured: fmt.Sprintf("p50 %s, p99 %s", report.Millis(load.Median(lags)), report.Millis(p99)), Met: p99 < maxLagSeconds,
			},
			report.AtMost("A scan afterwards", report.Millis(after), after/compacted, 2, "that of the compacted table"),
		}
		return err
	})
	return rows, err
}
