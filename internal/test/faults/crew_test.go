package faults

import (
	"sync"
	"sync/atomic"
)

// crew is the clients of a storm. Each ends what it has begun once finishing is set.
type crew struct {
	finishing atomic.Bool
	running   sync.WaitGroup
}

func (c *crew) finish() {
	c.finishing.Store(true)
	c.running.Wait()
}
