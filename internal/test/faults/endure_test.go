package faults

import (
	"sync/atomic"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

// endure runs writers and a compactor through a disruption, and checks all that they were told.
func endure(t *testing.T, env *weirtest.Env, c *weirtest.Client, disrupt func()) {
	t.Helper()
	book, tables := newLedger(), []api.Table{createTable(c, "a", ""), createTable(c, "b", "")}
	c.Compactor()
	writers := startWriters(env, c.URL, book, 1, 4, tables...)
	awaitCommits(t, &book.commits, commitsPerBurst)
	disrupt()
	awaitCommits(t, &book.commits, commitsPerBurst)
	writers.finish(t)
	for _, created := range tables {
		audit(env, c, book, created.Name)
	}
}

func awaitCommits(t *testing.T, commits *atomic.Int64, more int64) {
	t.Helper()
	goal := commits.Load() + more
	weirtest.Eventually(t, "commits go through", func() bool { return commits.Load() >= goal })
}
