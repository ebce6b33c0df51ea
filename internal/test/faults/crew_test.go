package faults

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/weirtest"
)

// crew is the clients of a storm. Each ends what it has begun once finishing is set.
type crew struct {
	finishing atomic.Bool
	working   atomic.Int64
}

// start runs a client that takes one step after another, with a random pause before each.
func (c *crew) start(t testing.TB, dice *rand.Rand, longestPause time.Duration, step func(ctx context.Context)) {
	var client sync.WaitGroup
	c.working.Add(1)
	client.Go(func() {
		defer c.working.Add(-1)
		for !c.finishing.Load() && loop.Sleep(t.Context(), between(dice, 0, longestPause)) {
			step(t.Context())
		}
	})
	t.Cleanup(client.Wait)
}

// finish lets the clients settle the requests in hand, and waits for that.
func (c *crew) finish(t testing.TB) {
	t.Helper()
	c.finishing.Store(true)
	defer func() {
		if c.working.Load() > 0 {
			t.Log(stuckClients())
		}
	}()
	weirtest.Eventually(t, "every request has its answer", func() bool { return c.working.Load() == 0 })
}

// stuckClients shows where the clients of all crews are.
func stuckClients() string {
	stacks := make([]byte, 8<<20)
	all := strings.Split(string(stacks[:runtime.Stack(stacks, true)]), "\n\n")
	return strings.Join(slices.DeleteFunc(all, func(stack string) bool { return !strings.Contains(stack, "(*crew).start") }), "\n\n")
}

// connectOnce makes a client that never resends, since the checker must see every answer.
func connectOnce(t testing.TB, url string) *api.Conn {
	t.Helper()
	conn, err := api.Connect(url, api.WithPatience(0))
	weirtest.Must(t, err)
	t.Cleanup(conn.Close)
	return conn
}
