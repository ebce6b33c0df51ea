// Package web does what every protocol's requests need: it checks their tokens, bounds their bodies and their waits,
// traces and counts them.
package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/support/auth"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/internal/support/spool"
	"github.com/weir/weir/internal/support/tracing"
)

// Options configure a Front.
type Options struct {
	// Tokens is nil if anyone may do anything.
	Tokens *auth.Tokens
	// AnyHost lets browsers reach a server without tokens under any name.
	AnyHost bool
	// MaxWait cuts every wait.
	MaxWait time.Duration
	// MaxWaiting bounds the requests that wait at once, and MaxBodyBytes the bodies that are in memory.
	MaxWaiting, MaxBodyBytes int64

	Metrics *metrics.Metrics
	Tracer  *tracing.Tracer
	Log     *slog.Logger
}

// Front holds what the requests of one replica share.
type Front struct {
	Options
	bodies  *bodyBudget
	pages   [pageKinds]*semaphore.Weighted
	replies *spool.Space
	waiting atomic.Int64
	// outageLoggedAt is in seconds since 1970.
	outageLoggedAt atomic.Int64
	origins        *http.CrossOriginProtection
	// serving ends when the replica starts to shut down, and with it every wait.
	serving context.Context
	drain   context.CancelFunc
}

// NewFront makes a Front.
func NewFront(options Options) *Front {
	f := &Front{Options: options, origins: http.NewCrossOriginProtection(), bodies: newBodyBudget(options.MaxBodyBytes, options.Metrics.BodyBytes)}
	f.replies = &spool.Space{FreeBytes: chunkBytes, MemoryBytes: replyMemoryBytes, DiskBytes: replyDiskBytes}
	for kind := range f.pages {
		f.pages[kind] = semaphore.NewWeighted(pagesAtOnce)
	}
	f.serving, f.drain = context.WithCancel(context.Background())
	return f
}

// Drain ends all waits, present and future.
func (f *Front) Drain() { f.drain() }

// Draining reports whether the replica has started to shut down.
func (f *Front) Draining() bool { return f.serving.Err() != nil }

// Call is one request on its way through a route.
type Call struct {
	Ctx     context.Context
	Request *http.Request
	Writer  http.ResponseWriter
	Access  auth.Access

	front *Front
	// room is the bytes that the body takes of a share of the budget.
	room   int64
	roomIn *semaphore.Weighted
	// pageTurn is set while the request has a turn at making a page.
	pageTurn *semaphore.Weighted
	// endWait is set once the request counts as waiting.
	endWait context.CancelFunc
}

// Serve runs a route for a caller who has the needed role. fail encodes an error in the route's protocol.
func (f *Front) Serve(w http.ResponseWriter, r *http.Request, needed auth.Roles, route func(*Call) error, fail func(*Call, *fault.Error)) {
	ctx, id, span := f.Tracer.Request(r)
	w.Header()[tracing.Header] = []string{id}
	c := &Call{Ctx: ctx, Request: r, Writer: w, front: f}
	defer c.end()
	err := loop.Guard(f.Log, func() error {
		if err := c.authorize(needed); err != nil {
			return err
		}
		return route(c)
	})
	span.End(err)
	if err == nil {
		return
	}
	_, explained := errors.AsType[*fault.Error](err)
	if ctx.Err() == nil && (!explained || f.logsOutage(err)) {
		f.Log.Error("a request failed", "request", id, "method", r.Method, "path", r.URL.Path, "error", err)
	}
	fail(c, fault.From(err))
}

// logsOutage picks one failure of a store in a second for the log, since clients are not told its cause.
func (f *Front) logsOutage(err error) bool {
	now := time.Now().Unix()
	return fault.Is(err, fault.Unavailable) && errors.Unwrap(fault.From(err)) != nil && f.outageLoggedAt.Swap(now) != now
}

func (c *Call) end() {
	c.freeRoom(c.room)
	c.endPage()
	if c.endWait != nil {
		c.endWait()
		c.front.waiting.Add(-1)
	}
}
