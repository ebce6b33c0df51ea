package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/dev/localkafka"
	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/support/loop"
)

const (
	clicksTable = `{"schema": [{"name": "id", "type": "long"}, {"name": "at", "type": "timestamp"}, {"name": "user", "type": "long"}, {"name": "page", "type": "string"},
		{"name": "country", "type": "string"}, {"name": "amount", "type": "double"}, {"name": "mobile", "type": "boolean"}]}`
	topicPartitions = 4
	// The sink has a task for each core, large polls, and records without schemas.
	sinkProperties = `
connector.class=org.apache.iceberg.connect.IcebergSinkConnector
topics=backlog
tasks.max=%d
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
consumer.override.max.poll.records=20000
consumer.override.max.partition.fetch.bytes=4194304
iceberg.tables=default.` + events + `
iceberg.control.commit.interval-ms=5000
iceberg.catalog.type=rest
iceberg.catalog.uri=%s/iceberg
`
)

// clicks sends records that all differ.
type clicks struct {
	*kgo.Client
	dice   *rand.Rand
	sent   atomic.Int64
	failed atomic.Pointer[error]
}

func newClicks(ctx context.Context, kafka *localkafka.Kafka, topic string) (*clicks, error) {
	client, err := kafka.Producer(ctx, topic, topicPartitions, kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.MaxBufferedRecords(100_000))
	return &clicks{Client: client, dice: rand.New(rand.NewPCG(1, 0))}, err
}

func (c *clicks) send(ctx context.Context, count int) error {
	noteFailure := func(_ *kgo.Record, err error) {
		if err != nil {
			c.failed.Store(new(err))
		}
	}
	for range count {
		c.Produce(ctx, kgo.SliceRecord(c.next(c.sent.Add(1))), noteFailure)
	}
	return *cmp.Or(c.failed.Load(), new(error))
}

// next is written for speed, since the producer shares the cores.
func (c *clicks) next(id int64) []byte {
	const start = 1767225600_000
	value := strconv.AppendInt(append(make([]byte, 0, 160), `{"id":`...), id, 10)
	value = time.UnixMilli(start+id).UTC().AppendFormat(append(value, `,"at":"`...), time.RFC3339Nano)
	value = strconv.AppendInt(append(value, `","user":`...), c.dice.Int64N(1_000_000), 10)
	value = strconv.AppendInt(append(value, `,"page":"/products/`...), c.dice.Int64N(5000), 10)
	value = append(append(value, `/reviews?sort=newest","country":"`...), []string{"DE", "US", "BR", "IN", "JP"}[c.dice.IntN(5)]...)
	value = strconv.AppendFloat(append(value, `","amount":`...), float64(c.dice.IntN(100_000))/100, 'f', -1, 64)
	return append(strconv.AppendBool(append(value, `,"mobile":`...), c.dice.IntN(5) < 3), '}')
}

func (b *bench) kafka(ctx context.Context) (rows []report.Row, err error) {
	const maxLagSeconds = 2
	var weir, compacted, sink, steady sample
	records := pick(b, 10_000_000, 100_000)
	err = b.rig.WithKafka(ctx, func(kafka *localkafka.Kafka) error {
		backlog, err := newClicks(ctx, kafka, "backlog")
		if err != nil {
			return err
		}
		defer backlog.Close()
		_, err = kadm.NewClient(backlog.Client).CreateTopic(ctx, 1, 1, nil, "control-iceberg")
		if err := cmp.Or(err, backlog.send(ctx, records), backlog.Flush(ctx)); err != nil {
			return err
		}
		consume := func(ctx context.Context, server *rig.Server) ([]*localstack.Process, error) {
			consumer, err := server.Consumer(ctx, kafka, events, "backlog")
			return []*localstack.Process{consumer, server.Process}, err
		}
		err = b.compare(ctx,
			trial{"weir", &weir, b.land(records, consume)},
			trial{"sink", &sink, b.land(records, func(ctx context.Context, server *rig.Server) ([]*localstack.Process, error) {
				worker, err := server.Site.Connector(ctx, kafka, fmt.Sprintf(sinkProperties, runtime.NumCPU(), server.URL()))
				return []*localstack.Process{worker}, err
			})},
			trial{"compacted", &compacted, b.land(records, func(ctx context.Context, server *rig.Server) ([]*localstack.Process, error) {
				if _, err := server.Compactor(ctx); err != nil {
					return nil, err
				}
				return consume(ctx, server)
			})},
		)
		if err != nil {
			return err
		}
		return b.rig.WithServer(ctx, func(server *rig.Server) (err error) {
			steady, err = b.landSteadily(ctx, server, kafka, compacted.rate/2)
			return err
		})
	})
	return []report.Row{
		{Work: "Iceberg's sink", Measured: sink.rowsPerSecond() + ", " + report.Megabytes(sink.peakBytes)},
		report.AtLeast("weir consume", weir.rowsPerSecond(), weir.rate/sink.rate, 2, "the sink's rate"),
		report.AtMost("Its memory with the server's", report.Megabytes(weir.peakBytes), weir.peakBytes/sink.peakBytes, 0.5, "the sink's"),
		{Work: "With a compactor at work too", Measured: compacted.rowsPerSecond()},
		{
			Work: "From the producer to Delta, with a compactor, at " + report.Number(steady.rate) + " rows/s", Target: "p99 under 2 s",
			Measured: fmt.Sprintf("p50 %s, p99 %s", report.Millis(steady.seconds), report.Millis(steady.p99)), Met: steady.p99 < maxLagSeconds,
		},
	}, err
}

// reading is a count at a time.
type reading struct {
	at    time.Time
	count int64
}

// land times rows into files from the commit that passes the first fifth to the one before the last. That leaves out Java's start and
// warm-up, and the sink's wait for its last commit.
func (b *bench) land(records int, start func(context.Context, *rig.Server) ([]*localstack.Process, error)) func(context.Context) (sample, error) {
	return func(ctx context.Context) (s sample, err error) {
		err = b.rig.WithServer(ctx, func(server *rig.Server) error {
			if err := server.CreateTables(ctx, clicksTable, events); err != nil {
				return err
			}
			measured, err := start(ctx, server)
			seen := []reading{{time.Now(), 0}}
			err = cmp.Or(err, server.Profile(ctx, b.label, 10*time.Second, func() (err error) {
				for err == nil && seen[len(seen)-1].count < int64(records) {
					err = rig.Await(ctx, "more rows", 100*time.Millisecond, func() (bool, error) {
						t, err := server.Table(ctx, events)
						grown := t.Rows-t.UnwrittenRows > seen[len(seen)-1].count
						if grown {
							seen = append(seen, reading{time.Now(), t.Rows - t.UnwrittenRows})
						}
						return grown, err
					})
				}
				return err
			}))
			if err != nil || seen[len(seen)-1].count != int64(records) {
				return cmp.Or(err, fmt.Errorf("%d records have made %d rows", records, seen[len(seen)-1].count))
			}
			first, last := slices.IndexFunc(seen, func(p reading) bool { return p.count >= int64(records/5) }), len(seen)-2
			if first >= last {
				first, last = 0, len(seen)-1
			}
			s.rate = float64(seen[last].count-seen[first].count) / seen[last].at.Sub(seen[first].at).Seconds()
			for _, process := range measured {
				s.peakBytes += rig.PeakBytes(process)
			}
			return nil
		})
		return s, err
	}
}

// landSteadily produces at a rate, and measures how long it takes until Delta has as many rows as had been produced.
func (b *bench) landSteadily(ctx context.Context, server *rig.Server, kafka *localkafka.Kafka, rate float64) (s sample, err error) {
	const tick, warmUp = 20 * time.Millisecond, 250
	producer, err := newClicks(ctx, kafka, "steady")
	if err != nil {
		return s, err
	}
	defer producer.Close()
	_, err = server.Compactor(ctx)
	if err := cmp.Or(err, server.CreateTables(ctx, clicksTable, events)); err != nil {
		return s, err
	}
	if _, err := server.Consumer(ctx, kafka, events, "steady"); err != nil {
		return s, err
	}
	ticks := warmUp + pick(b, 3000, 50)
	sent := make(chan reading, ticks)
	var lags []float64
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		defer close(sent)
		start := time.Now()
		for i := 0; i < ticks && err == nil && loop.Sleep(ctx, time.Until(start.Add(time.Duration(i)*tick))); i++ {
			at := time.Now()
			err = producer.send(ctx, int(rate*tick.Seconds()))
			sent <- reading{at, producer.sent.Load()}
		}
		s.rate = float64(producer.sent.Load()) / time.Since(start).Seconds()
		return err
	})
	both.Go(func() error {
		delta := deltaRows{server: server}
		for p := range sent {
			if err := rig.Await(ctx, "the Delta log", tick, func() (bool, error) { return delta.has(ctx, p.count) }); err != nil {
				return err
			}
			lags = append(lags, time.Since(p.at).Seconds())
		}
		return nil
	})
	if err := both.Wait(); err != nil {
		return s, err
	}
	s.seconds, s.p99 = load.Median(lags[warmUp:]), load.Quantile(lags[warmUp:], 0.99)
	return s, nil
}

// deltaRows follows how many rows Delta's readers see at least.
type deltaRows struct {
	server    *rig.Server
	published int64
	// pending has the versions that have been seen and are not published yet.
	pending []api.Table
}

func (d *deltaRows) has(ctx context.Context, rows int64) (bool, error) {
	if d.published >= rows {
		return true, nil
	}
	t, err := d.server.Table(ctx, events)
	for d.pending = append(d.pending, t); len(d.pending) > 0 && d.pending[0].Version <= t.PublishedVersion; d.pending = d.pending[1:] {
		d.published = d.pending[0].Rows
	}
	return d.published >= rows, err
}
