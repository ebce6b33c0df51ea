package catalog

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
