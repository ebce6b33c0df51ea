// Package e2e tests Weir as its users meet it: over HTTP, on real stores.
package e2e

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/weirtest"
)

// Settings that many tests share.
const (
	noCompaction = `{"compaction": {"enabled": false}}`
	// pairs makes a job of every two files.
	pairs = `{"compaction": {"ratio": 1, "minFiles": 2, "maxFiles": 2}}`
)

func TestMain(m *testing.M) {
	weirtest.MainOfWaiters(m, func() error {
		// Idle connections of the libraries' default transports are not Weir's to close.
		return goleak.Find(goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
	})
}

// start runs a replica with one table, named t.
func start(t *testing.T, settings string) (*weirtest.Env, *weirtest.Replica) {
	t.Helper()
	t.Parallel()
	env := weirtest.New(t)
	weir := env.Start()
	weir.Create("t", settings)
	return env, weir
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	weirtest.Equal(t, what, got, want)
}

func receipt(reply weirtest.Reply) api.Receipt { return weirtest.As[api.Receipt](reply) }

// adding is the body of a commit that adds one file.
func adding(id, path string) string {
	return weirtest.JSON(api.Commit{ID: id, Add: []api.File{{Path: path, Size: 1000, Rows: 10}}})
}

// bulk posts items to /commits and returns each one's status, or its code if it failed.
func bulk(c *weirtest.Client, query, body string) []string {
	return outcomes(weirtest.As[api.ReceiptList](c.Do("POST /commits"+query, body).Want(200)).Results)
}

func outcomes(receipts []api.Receipt) (words []string) {
	for _, r := range receipts {
		if r.Error != nil {
			words = append(words, r.Status+" "+r.Error.Code)
		} else {
			words = append(words, r.Status)
		}
	}
	return words
}

// together runs n calls at once and returns their results.
func together[T any](n int, call func(i int) T) []T {
	results := make([]T, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { results[i] = call(i) })
	}
	calls.Wait()
	return results
}

func readLog(c *weirtest.Client, query string) []api.LogEntry {
	return weirtest.As[api.LogPage](c.Do("GET /tables/t/log?"+query, "").Want(200)).Entries
}

// pause holds up the first piece of work that finishes a step, until it is resumed.
type pause struct {
	step            string
	reached, resume chan struct{}
	taken           atomic.Bool
	release         func()
}

func newPause(t *testing.T, step string) *pause {
	p := &pause{step: step, reached: make(chan struct{}), resume: make(chan struct{})}
	p.release = sync.OnceFunc(func() { close(p.resume) })
	context.AfterFunc(t.Context(), p.release)
	return p
}

func (p *pause) check(step string) error {
	if step == p.step && !p.taken.Swap(true) {
		close(p.reached)
		<-p.resume
	}
	return nil
}

func startPaused(t *testing.T, step, settings string) (*weirtest.Env, *weirtest.Replica, *pause) {
	t.Helper()
	t.Parallel()
	env, p := weirtest.New(t), newPause(t, step)
	weir := env.Start(func(c *server.Config) { c.Hook = p.check })
	weir.Create("t", settings)
	return env, weir, p
}
