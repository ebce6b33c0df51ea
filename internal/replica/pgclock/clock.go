// Package pgclock gives a replica Postgres's time without a query. All replicas go by that one clock.
package pgclock

import (
	"sync/atomic"
	"time"
)

// Clock estimates Postgres's clock, by which all stored times go. It errs early.
type Clock struct {
	last atomic.Pointer[reading]
}

// reading pairs a time on Postgres's clock with a later one on this machine's.
type reading struct{ postgres, local time.Time }

// Set takes a time that Postgres has just told.
func (c *Clock) Set(postgres time.Time) {
	c.last.Store(&reading{postgres: postgres, local: time.Now()})
}

// Now needs the clock to have been set once.
func (c *Clock) Now() time.Time {
	last := c.last.Load()
	return last.postgres.Add(time.Since(last.local))
}

// Earliest is Now or this machine's time, whichever is earlier. Retention goes by it, so that nothing is deleted early
// because one of the two clocks is ahead.
func (c *Clock) Earliest() time.Time { return c.Now().Add(-c.Lead()) }

// Lead is how far Postgres's clock is ahead of this machine's, or zero.
func (c *Clock) Lead() time.Duration { return max(0, c.Now().Sub(time.Now().Round(0))) } // Round compares wall clocks
