package faults

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestASlowPostgresGetsNoMoreConnectionsThanAllowed(t *testing.T) {
	t.Parallel()
	const allowed = 6
	env := weirtest.NewUnmigrated(t)
	stores := env.Config.StoreConfig
	stores.PostgresURL += fmt.Sprint("&application_name=replica&pool_max_conns=", allowed)
	w := reroute(t, &stores.PostgresURL)
	c := env.Client(proctest.Run(t, "replica", proctest.Current.ServeCommand(t, stores)).URL(), "")
	for i := range allowed {
		c.Create(fmt.Sprint("t", i), `{}`)
	}

	// Every change hangs, and so does the query with which the replica checks on it.
	var checks atomic.Int64
	w.requests.trap.Store(&trap{bait: "pg_stat_activity", delay: time.Second, spring: func() { checks.Add(1) }})
	blocker, err := pgx.Connect(t.Context(), env.Config.PostgresURL)
	weirtest.Must(t, err)
	_, err = blocker.Exec(t.Context(), `BEGIN; SELECT FROM tables FOR UPDATE`)
	weirtest.Must(t, err)
	var changes sync.WaitGroup
	replies := make([]weirtest.Reply, allowed)
	for i := range replies {
		changes.Go(func() { replies[i] = c.Do(fmt.Sprint("PATCH /tables/t", i), `{"batching": {"windowMs": 1}}`) })
	}
	weirtest.Eventually(t, "the replica checks on a second change", func() bool { return checks.Load() >= 2 })
	// A check whose query has arrived is over, though its process may still be listed.
	open := env.Count(`
		SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND application_name = 'replica' AND query NOT LIKE '%pg_stat_activity%'`)
	weirtest.Must(t, blocker.Close(t.Context()))
	changes.Wait()

	if open > allowed {
		t.Errorf("%d connections were open, and %d are allowed", open, allowed)
	}
	for _, reply := range replies {
		reply.Want(http.StatusOK)
	}
}
