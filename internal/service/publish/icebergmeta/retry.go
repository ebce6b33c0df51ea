package icebergmeta

import (
	"context"

	"github.com/weir/weir/internal/format/iceberg"
)

// This file tries failed work again. Nothing else would, and so end a table's last error, before its next load.

// maxRetryTicks times sweepInterval is the longest pause. Pauses double up to it, since each try may leave objects behind.
const maxRetryTicks = 128

func isRetryDue(ticks int) bool {
	isPowerOfTwo := ticks&(ticks-1) == 0
	return isPowerOfTwo || ticks%maxRetryTicks == 0
}

// startRetries is called on each tick.
func (p *Publisher) startRetries() {
	failedTicks := map[string]int{}
	for _, t := range p.Cache.All() {
		if !t.Failing(work) && !t.Failing(sweeping) {
			continue
		}
		ticks := p.failedTicks[t.ID] + 1
		failedTicks[t.ID] = ticks
		if isRetryDue(ticks) {
			p.retries.Kick(t.ID)
		}
	}
	p.failedTicks = failedTicks
}

// retry waits for its pass, so that failing tables leave the other workers to clients.
func (p *Publisher) retry(ctx context.Context, tableID string) (again bool) {
	t := p.Cache.Get(tableID)
	switch {
	case t == nil || !t.Failing(work):
	case iceberg.CheckPartitions(t) != nil:
		p.Health.Report(ctx, tableID, work, nil) // there is nothing to publish any more
	default:
		select {
		case <-p.startPass(tableID).done:
		case <-ctx.Done():
		}
	}
	p.sweeps.Kick(tableID)
	return false
}
