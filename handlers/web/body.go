package web

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
)

const (
	smallBodyBytes = 64 << 10
	// roomWait is how long a body waits for others to make room.
	roomWait = time.Second
)

var (
	errNoRoom = fault.Errorf(fault.Unavailable, "this replica has too many request bodies in flight")
)

// bodyBudget bounds the bytes of bodies in flight. Small bodies have a share of their own, so that large ones cannot
// crowd them out.
type bodyBudget struct {
	small, large *semaphore.Weighted
	// share is the size of each.
	share    int64
	inFlight prometheus.Gauge
	// discarding counts the refused bodies that are being read.
	discarding atomic.Int64
}

func newBodyBudget(total int64, inFlight prometheus.Gauge) *bodyBudget {
	share := max(total/2, table.MaxBodyBytes)
	return &bodyBudget{share: share, small: semaphore.NewWeighted(share), large: semaphore.NewWeighted(share), inFlight: inFlight}
}

// reserve takes size bytes of the budget until the request ends. It first releases any that the request already had.
func (c *Call) reserve(size int64) error {
	c.freeRoom(c.room)
	budget := c.front.bodies
	share := budget.small
	if size > smallBodyBytes {
		share = budget.large
	}
	if !share.TryAcquire(size) {
		ctx, cancel := context.WithTimeout(c.Ctx, roomWait)
		defer cancel()
		if share.Acquire(ctx, size) != nil {
			return errNoRoom
		}
	}
	budget.inFlight.Add(float64(size))
	c.room = size
	c.roomIn = share
	return nil
}

func (c *Call) freeRoom(size int64) {
	if size > 0 {
		c.roomIn.Release(size)
		c.front.bodies.inFlight.Sub(float64(size))
		c.room -= size
	}
}

// Body reads the request's body, within the replica's budget for bodies.
func (c *Call) Body() ([]byte, error) {
	body, err := c.EncodedBody(table.MaxBodyBytes)
	encoding := c.Request.Header.Get("Content-Encoding")
	if err == nil && encoding != "" && encoding != "identity" {
		return nil, fault.Invalidf("Content-Encoding %.20q is not supported: send plain JSON", encoding)
	}
	return body, err
}

// Keep has the request take at least so much of the budget, for what it has made of its body.
func (c *Call) Keep(size int64) error {
	if size <= c.room {
		return nil
	}
	return c.reserve(min(size, c.front.bodies.share))
}

// EncodedBody is Body for a route that sees to the Content-Encoding itself.
func (c *Call) EncodedBody(limit int64) ([]byte, error) {
	body, err := c.readBody(min(limit, c.front.bodies.share))
	if err == nil {
		return body, nil
	}
	_, refused := errors.AsType[*fault.Error](err)
	if refused {
		// Read the rest of the body: a client whose connection is closed while it sends never sees the refusal.
		if c.Request.Header.Get("Expect") == "" {
			c.discardBody()
		}
		return nil, err
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fault.Invalidf("the body took too long to arrive")
	}
	return nil, fault.Invalidf("the body was cut short")
}

// discardBody reads and drops a refused body. All such reads share one rate limit, or a flood of them would take every
// core.
func (c *Call) discardBody() {
	const stepBytes, stepTime = 256 << 10, time.Millisecond
	discarding := &c.front.bodies.discarding
	discarding.Add(1)
	defer discarding.Add(-1)
	for range 4 * table.MaxBodyBytes / stepBytes {
		_, err := io.CopyN(io.Discard, c.Request.Body, stepBytes)
		if err != nil || !loop.Sleep(c.Ctx, time.Duration(discarding.Load())*stepTime) {
			return
		}
	}
}

func (c *Call) readBody(limit int64) ([]byte, error) {
	size := c.Request.ContentLength
	if size > limit {
		return nil, bodyTooLarge(limit)
	}
	if size >= 0 {
		if err := c.reserve(size); err != nil {
			return nil, err
		}
		body := make([]byte, size)
		_, err := io.ReadFull(c.Request.Body, body)
		return body, err
	}
	// A body of unknown length is taken for small until it proves otherwise.
	var body bytes.Buffer
	for _, room := range slices.Compact([]int64{smallBodyBytes, table.MaxBodyBytes, limit}) {
		if err := c.reserve(room); err != nil {
			return nil, err
		}
		_, err := io.CopyN(&body, c.Request.Body, room+1-int64(body.Len()))
		if errors.Is(err, io.EOF) {
			c.freeRoom(c.room - int64(body.Len()))
			return body.Bytes(), nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, bodyTooLarge(limit)
}

func bodyTooLarge(limit int64) error {
	return fault.Errorf(fault.TooLarge, "the body is over the limit of %d bytes", limit)
}
