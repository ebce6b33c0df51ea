package compactor

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/fault"
)

const beatsPerLease = 3

// heartbeat renews the lease until ctx ends. It returns an error only if the work must stop.
func (a *attempt) heartbeat(ctx context.Context) error {
	lease := time.Duration(max(1, a.job.LeaseSeconds)) * time.Second
	ticker := time.NewTicker(lease / beatsPerLease)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		// A beat that hangs must leave time for another.
		beat, cancel := context.WithTimeout(ctx, max(time.Second, lease/beatsPerLease))
		err := api.Check(a.Client.HeartbeatJobWithResponse(beat, a.job.ID, api.Heartbeat{
			Token: a.job.Token, RowsDone: new(a.meter.report()),
		}))
		cancel()
		if isLost(err) || isDenied(err) {
			return err
		}
		if err != nil && ctx.Err() == nil {
			a.log.Warn("a heartbeat failed", "error", err)
		}
	}
}

// isLost reports whether the server says that the job is no longer this attempt's.
func isLost(err error) bool {
	code := fault.Code(api.ErrorCode(err))
	return code == fault.LeaseLost || code == fault.JobNotFound || code == fault.TableNotFound
}

// meter measures an attempt's progress.
type meter struct {
	rows     atomic.Int64
	busy     atomic.Bool // bytes have moved since the last report
	reported int64
}

// report returns the rows written so far. The server ends an attempt whose count stops growing, so an interval in which
// only bytes moved, as while sorting or uploading, counts as one row. Only one goroutine may call it.
func (m *meter) report() int64 {
	if m.busy.Swap(false) {
		m.reported++
	}
	m.reported = max(m.reported, m.rows.Load())
	return m.reported
}

// meteredReader tells a meter of every read that yields something.
type meteredReader struct {
	from  io.ReaderAt
	meter *meter
}

func (r meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.from.ReadAt(p, offset)
	if n > 0 {
		r.meter.busy.Store(true)
	}
	return n, err
}

// Close does nothing: whoever opened the underlying reader closes it.
func (meteredReader) Close() error { return nil }
