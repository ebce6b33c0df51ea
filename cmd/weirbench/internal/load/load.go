// Package load sends commits as cheaply as it can, since it shares the machine with the server that it measures.
package load

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/support/loop"
)

// replyTimeout is how long after the end of a run its last reply may come.
const replyTimeout = time.Minute

var committedMark, acceptedMark = []byte(`"status":"committed"`), []byte(`"status":"accepted"`)

// writers numbers all writers of this process, so that no two runs share an id or a path.
var writers atomic.Int64

// Plan describes a run. Each client has a connection, and sends its next request when it has the reply to the last.
type Plan struct {
	// Tables are dealt out among the clients, of which each goes round its own. They must be partitioned by day.
	Tables  []string
	Clients int
	// PerRequest is the number of commits in a request, of one file each. 0 means one.
	PerRequest int
	// Stats, if set, is the JSON of each file's statistics.
	Stats string
	// Rows, if set, are sent in place of files. A request of them counts as one commit.
	Rows *Rows
	// Offered, if set, paces all clients together to so many requests a second. One that falls behind catches up.
	Offered float64
	// Span is the time that is measured. It follows Warm.
	Warm, Span time.Duration
}

// Result counts only commits whose verdict came back as committed.
type Result struct {
	// Committed and Failed cover the whole run, with the warm-up and the replies that came after the end.
	Committed, Failed int64
	// Accepted counts those of Failed whose wait ran out, and that apply later.
	Accepted int64
	// Failure is the start of one reply that held a failure.
	Failure string
	// Rate is in commits a second within the span. PerSecond counts those of each whole second of it.
	Rate      float64
	PerSecond []int64
	// Latencies are those of the requests that were answered within the span, in seconds.
	Latencies []float64
}

// Run sends the load to a host:port, and returns once every request has its reply.
func Run(ctx context.Context, addr string, plan Plan) (Result, error) {
	plan.PerRequest = max(1, plan.PerRequest)
	r := &run{Plan: plan, addr: addr, start: time.Now()}
	r.result.PerSecond = make([]int64, plan.Span/time.Second)
	clients, ctx := errgroup.WithContext(ctx)
	for i := range plan.Clients {
		clients.Go(func() error { return r.client(ctx, i) })
	}
	err := clients.Wait()
	return r.result, err
}

type run struct {
	Plan
	addr  string
	start time.Time

	mu     sync.Mutex
	result Result
}

func (r *run) client(ctx context.Context, index int) error {
	c, err := dial(ctx, r.addr)
	if err != nil {
		return err
	}
	defer c.Close()
	end := r.start.Add(r.Warm + r.Span)
	ctx, cancel := context.WithDeadline(ctx, end.Add(replyTimeout))
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()

	writer := fmt.Sprintf("writer%d", writers.Add(1))
	table := r.Tables[index%len(r.Tables)]
	requests := []*request{newRequest(r.addr, table, writer, Day(index), r.PerRequest, r.Stats)}
	for i := index + r.Clients; i < len(r.Tables); i += r.Clients {
		requests = append(requests, newRequest(r.addr, r.Tables[i], writer, Day(index), r.PerRequest, r.Stats))
	}
	for turn := index; ; turn += r.Clients {
		if r.Offered > 0 {
			loop.Sleep(ctx, time.Until(r.start.Add(time.Duration(float64(turn)/r.Offered*float64(time.Second)))))
		}
		sent := time.Now()
		if !sent.Before(end) {
			return nil
		}
		var wire net.Buffers
		if r.Rows != nil {
			wire = r.Rows.request(r.addr, table, writer, index, turn)
		} else {
			wire = net.Buffers{requests[turn/r.Clients%len(requests)].next()}
		}
		reply, err := c.exchange(wire)
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		r.record(sent, time.Now(), reply)
	}
}

func (r *run) record(sent, answered time.Time, reply []byte) {
	committed := int64(bytes.Count(reply, committedMark))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Committed += committed
	failed := int64(r.PerRequest) - committed
	if failed > 0 {
		r.result.Failed += failed
		r.result.Accepted += int64(bytes.Count(reply, acceptedMark))
		r.result.Failure = fmt.Sprintf("%.400s", reply)
	}
	into := answered.Sub(r.start) - r.Warm
	if into < 0 || into >= r.Span {
		return
	}
	r.result.Rate += float64(committed) / r.Span.Seconds()
	r.result.Latencies = append(r.result.Latencies, answered.Sub(sent).Seconds())
	second := int(into / time.Second)
	if second < len(r.result.PerSecond) {
		r.result.PerSecond[second] += committed
	}
}

// Quantile interpolates between the nearest two values. It is NaN if there are none.
func Quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	whole, fraction := math.Modf(q * float64(len(sorted)-1))
	low := sorted[int(whole)]
	high := sorted[min(int(whole)+1, len(sorted)-1)]
	return low + fraction*(high-low)
}

// Median is the quantile 0.5.
func Median(values []float64) float64 { return Quantile(values, 0.5) }
