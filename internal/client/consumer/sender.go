package consumer

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
)

const (
	// A request with deletes or patches may have 1 MiB.
	maxBatchBytes, maxKeyedBatchBytes = 8 << 20, 900 << 10
	// clippedBytes is what is kept of a record that is too large even for a dead letter.
	clippedBytes = 64 << 10
)

// sender commits the records of one partition.
type sender struct {
	*session
	partition int32
	// next and snapshot are where the partition's sources are believed to stand.
	next     atomic.Int64
	snapshot int64
	// start is where its records have last been asked for.
	start atomic.Int64
}

func newSender(s *session, partition int32, stored offsets) *sender {
	p := &sender{session: s, partition: partition}
	p.believe(stored)
	return p
}

func (p *sender) believe(stored offsets) {
	p.next.Store(stored[p.topic.source(p.partition)])
	p.snapshot = stored[p.topic.snapshotSource(p.partition)]
}

// batch is one request: the events of all records before the offset to.
type batch struct {
	body []byte
	to   int64
	// records counts those that have an event.
	records  int
	snapshot int64
	op       *string
	// fault is that of the first record which cannot be read.
	fault error
}

// bounds say how to make a batch that the server has not found too large.
type bounds struct {
	bytes int
	// refusals counts how often the first record has been too large by itself.
	refusals int
}

// send takes records that start at or before the partition's offset, and have no gap but Kafka's own.
func (p *sender) send(ctx context.Context, records []*kgo.Record) error {
	within := bounds{bytes: maxBatchBytes}
	if p.target.keyed() {
		within.bytes = maxKeyedBatchBytes
	}
	if p.next.Load() < p.start.Load() {
		if err := p.catchUp(ctx); err != nil {
			return err
		}
	}
	for {
		for len(records) > 0 && records[0].Offset < p.next.Load() {
			records, within.refusals = records[1:], 0
		}
		if len(records) == 0 {
			return nil
		}
		b, err := p.encode(ctx, records, within)
		if err == nil {
			err = p.commit(ctx, b)
		}
		// A proxy's refusal has no code.
		problem, refused := errors.AsType[*api.Problem](err)
		tooLarge := refused && problem.Status == http.StatusRequestEntityTooLarge
		switch {
		case api.ErrorCode(err) == string(fault.OffsetConflict):
			p.Metrics.conflicts.Inc()
			err = p.catchUp(ctx)
		case tooLarge && b.records > 1:
			within.bytes, err = len(b.body)/2, nil
		case tooLarge && within.refusals < 2:
			within.refusals, err = within.refusals+1, nil
		}
		if err != nil {
			return fmt.Errorf("partition %d: %w", p.partition, err)
		}
	}
}

// catchUp follows another consumer, who has landed some of the records.
func (p *sender) catchUp(ctx context.Context) error {
	stored, err := p.readOffsets(ctx)
	if err != nil {
		return err
	}
	if stored[p.topic.source(p.partition)] < max(p.next.Load(), p.start.Load()) {
		return errMoved
	}
	p.believe(stored)
	return nil
}

// encode takes the first record, and as many more as fit. A truncation goes alone.
func (p *sender) encode(ctx context.Context, records []*kgo.Record, within bounds) (b batch, err error) {
	size := 0
	for i := 0; i < len(records) && size < within.bytes; i++ {
		size += len(records[i].Value) + 1
	}
	b.snapshot, b.body = p.snapshot, make([]byte, 0, size)
	for _, record := range records {
		e, err := p.decode(ctx, record)
		if err != nil {
			return b, err
		}
		if e.hasRow() && within.refusals > 0 {
			e = event{fault: errTooLarge, clipped: within.refusals > 1}
		}
		e = p.fit(e)
		truncates := e.hasRow() && e.fault == nil && e.Op == packed.Truncate
		if truncates && b.records > 0 {
			break
		}
		snapshot, err := e.order(b.snapshot)
		if err := cmp.Or(err, p.target.follow(ctx, e.Row.Shape)); err != nil {
			return b, err
		}
		// The snapshot's source moves before the batch, which must then still come out the same.
		if snapshot != b.snapshot && b.records > 0 {
			break
		}
		body := p.appendEvent(b.body, &e, record)
		if len(body) > within.bytes && b.records > 0 {
			break
		}
		b.body, b.to, b.snapshot = body, record.Offset+1, snapshot
		b.fault = cmp.Or(b.fault, e.fault)
		if e.hasRow() {
			b.records++
		}
		if truncates {
			b.op = new(packed.OpNames[packed.Truncate])
		}
		if truncates || within.refusals > 0 && b.records > 0 {
			break
		}
	}
	return b, nil
}

func (p *sender) commit(ctx context.Context, b batch) error {
	if b.snapshot != p.snapshot {
		if err := p.move(ctx, api.OffsetMove{Source: p.topic.snapshotSource(p.partition), From: p.snapshot, To: b.snapshot}); err != nil {
			return err
		}
		p.snapshot = b.snapshot
	}
	params := api.SendEventsParams{ID: new("consume-" + rand.Text()), Source: new(p.topic.source(p.partition)), From: new(p.next.Load()), To: &b.to, Op: b.op}
	receipt, err := api.Value(p.Client.SendEventsWithBodyWithResponse(ctx, p.Table, &params, api.FormatJSON, bytes.NewReader(b.body)))
	if err != nil {
		return err
	}
	p.next.Store(b.to)
	p.Metrics.count(b.records, receipt)
	if b.fault != nil {
		p.Log.Warn("a bad record has been kept as it came", "reason", b.fault, "partition", p.partition, "from", *params.From, "to", b.to)
	}
	if *receipt.DeadLetters > 0 {
		p.Log.Warn("records have become dead letters: see GET /tables/"+p.Table+"/dead-letters", "count", *receipt.DeadLetters, "partition", p.partition, "from", *params.From, "to", b.to)
	}
	return nil
}
