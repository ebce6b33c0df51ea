package web

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/weir/weir/internal/model/fault"
)

var (
	errCrowded = fault.Errorf(fault.Unavailable, "this replica has too many waiting requests")
	passed     = closedChannel()
)

func closedChannel() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}

// Deadline returns a channel that is closed when the request has waited so long, or the replica shuts down.
func (c *Call) Deadline(seconds float64) (<-chan struct{}, error) {
	if seconds < 0 || math.IsNaN(seconds) {
		return nil, fault.Invalidf("wait must be a number of seconds, 0 or more")
	}
	if seconds == 0 {
		return passed, nil
	}
	if c.front.waiting.Add(1) > c.front.MaxWaiting {
		c.front.waiting.Add(-1)
		return nil, errCrowded
	}
	seconds = min(seconds, c.front.MaxWait.Seconds())
	ctx, cancel := context.WithTimeout(c.front.serving, time.Duration(seconds*float64(time.Second)))
	c.endWait = cancel
	return ctx.Done(), nil
}

// MaxWait is the longest that a Deadline lasts.
func (c *Call) MaxWait() time.Duration { return c.front.MaxWait }

// CommitDeadline is Deadline for a commit, which can always be accepted without waiting.
func (c *Call) CommitDeadline(seconds float64) (<-chan struct{}, error) {
	deadline, err := c.Deadline(seconds)
	if errors.Is(err, errCrowded) {
		return passed, nil
	}
	return deadline, err
}
