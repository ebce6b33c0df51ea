package handlers

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/loop"
)

const (
	smallBodyBytes = 64 << 10
	// roomWait is how long a body waits for others to make room.
	roomWait = time.Second
)

var (
	errBodyTooLarge = table.Errorf(table.TooLarge, "the body is over the limit of %d bytes", table.MaxBodyBytes)
	errNoRoom       = table.Errorf(table.Unavailable, "this replica has too many request bodies in flight")
)

// bodyBudget bounds the bytes of bodies in flight. Small bodies have a share of their own, so that large ones cannot
// crowd them out.
type bodyBudget struct {
	small, large *semaphore.Weighted
	inFlight     prometheus.Gauge
	// discarding counts the refused bodies that are being read.
	discarding atomic.Int64
}

func newBodyBudget(total int64, inFlight prometheus.Gauge) *bodyBudget {
	share := max(total/2, table.MaxBodyBytes)
	return &bodyBudget{small: semaphore.NewWeighted(share), large: semaphore.NewWeighted(share), inFlight: inFlight}
}

// reserve takes room for a body until the request ends, in place of any that the request had.
func (c *call) reserve(size int64) error {
	c.freeRoom(c.room)
	budget := c.api.bodies
	share := budget.small
	if size > smallBodyBytes {
		share = budget.large
	}
	if !share.TryAcquire(size) {
		ctx, cancel := context.WithTimeout(c.ctx, roomWait)
		defer cancel()
		if share.Acquire(ctx, size) != nil {
			return errNoRoom
		}
	}
	budget.inFlight.Add(float64(size))
	c.room, c.roomIn = size, share
	return nil
}

func (c *call) freeRoom(size int64) {
	if size > 0 {
		c.roomIn.Release(size)
		c.api.bodies.inFlight.Sub(float64(size))
		c.room -= size
	}
}

// body reads the request's body, whatever its Content-Type.
func (c *call) body() ([]byte, error) {
	body, err := c.readBody()
	if err == nil {
		return body, table.CheckShape(body, table.MaxListItems)
	}
	if _, refused := errors.AsType[*table.Error](err); refused {
		// A client that is cut off in mid-send never reads the refusal.
		if c.r.Header.Get("Expect") == "" {
			c.discardBody()
		}
		return nil, err
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, table.Invalidf("the body took too long to arrive")
	}
	return nil, table.Invalidf("the body was cut short")
}

// discardBody reads a refused body. All such reads share one pace, or a flood of them would take every core.
func (c *call) discardBody() {
	const stepBytes, stepTime = 256 << 10, time.Millisecond
	discarding := &c.api.bodies.discarding
	discarding.Add(1)
	defer discarding.Add(-1)
	for range 4 * table.MaxBodyBytes / stepBytes {
		_, err := io.CopyN(io.Discard, c.r.Body, stepBytes)
		if err != nil || !loop.Sleep(c.ctx, time.Duration(discarding.Load())*stepTime) {
			return
		}
	}
}

func (c *call) readBody() ([]byte, error) {
	if encoding := c.r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, table.Invalidf("Content-Encoding %.20q is not supported: send plain JSON", encoding)
	}
	size := c.r.ContentLength
	if size > table.MaxBodyBytes {
		return nil, errBodyTooLarge
	}
	if size >= 0 {
		if err := c.reserve(size); err != nil {
			return nil, err
		}
		body := make([]byte, size)
		_, err := io.ReadFull(c.r.Body, body)
		return body, err
	}
	// A body of unknown length is taken for small until it proves otherwise.
	var body bytes.Buffer
	for _, room := range []int64{smallBodyBytes, table.MaxBodyBytes} {
		if err := c.reserve(room); err != nil {
			return nil, err
		}
		if _, err := io.CopyN(&body, c.r.Body, room+1-int64(body.Len())); errors.Is(err, io.EOF) {
			c.freeRoom(c.room - int64(body.Len()))
			return body.Bytes(), nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, errBodyTooLarge
}

// decode reads the request's body into a value.
func decode[T any](c *call, into *T) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	return table.Decode(body, "", into)
}

// decodeList is decode for a body with commits that may fail one by one.
func decodeList[T any](c *call, into *T, drafts *table.Drafts) error {
	body, err := c.body()
	if err == nil {
		err = table.DecodeList(body, into)
	}
	if err != nil {
		return err
	}
	files := 0
	for i := range *drafts {
		draft := &(*drafts)[i]
		draft.Fault, files = draft.CheckSent(), files+len(draft.Add)
	}
	if len(*drafts) > table.MaxItems || files > table.MaxItems {
		return table.Errorf(table.TooLarge, "commits has %d commits that add %d files; the limit on each is %d", len(*drafts), files, table.MaxItems)
	}
	return nil
}

// decodeOptional is decode for a body that may be left out.
func decodeOptional[T any](c *call, into *T) error {
	body, err := c.body()
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	return table.Decode(body, "", into)
}
