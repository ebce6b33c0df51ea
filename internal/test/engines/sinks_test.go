package engines

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// The balancer cuts the answer to every cutEvery-th commit, and kills the replica that has the killAt-th.
const cutEvery, killAt = 3, 4

var tableRoute = regexp.MustCompile(`/tables/[^/]+$`)

// newShakyLake has two replicas behind a balancer that loses answers. commits counts those that it has seen.
func newShakyLake(t *testing.T) (_ lake, commits *atomic.Int64) {
	env, commits := newEnv(t), new(atomic.Int64)
	tokensFile := proctest.WriteFile(t, "tokens", tokens)
	doomed, _ := proctest.Current.Serve(env, "doomed", "--tokens-file", tokensFile)
	survivor, _ := proctest.Current.Serve(env, "survivor", "--tokens-file", tokensFile)
	proxyTo := func(replica *proctest.Process) *httputil.ReverseProxy {
		return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: replica.Addr()})
	}
	first, second := proxyTo(doomed), proxyTo(survivor)
	balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		replica, n := first, int64(0)
		if commits.Load() >= killAt {
			replica = second
		}
		if r.Method == http.MethodPost && tableRoute.MatchString(r.URL.Path) {
			n = commits.Add(1)
		}
		switch {
		case n == killAt:
			time.AfterFunc(15*time.Millisecond, func() { _ = doomed.Kill() })
		case n == 0 || n%cutEvery != 0:
			replica.ServeHTTP(w, r)
			return
		}
		replica.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(balancer.Close)
	return lake{Client: env.Client(survivor.URL(), "TOKEN"), env: env, url: balancer.URL}, commits
}

// wantOnce checks that a stream has met every fault, and that each of its rows has landed once.
func (l lake) wantOnce(name string, rows int64, commits *atomic.Int64, stopCompactor func()) {
	t := l.env.T
	t.Helper()
	weirtest.Eventually(t, "files are merged", func() bool { return len(l.Jobs(name, "finished")) > 0 })
	stopCompactor()
	t.Logf("%d commits were sent", commits.Load())
	weirtest.Equal(t, "answers were cut after the kill too", commits.Load() >= 2*cutEvery, true)
	l.Drained(name)
	l.wantNoOrphans(name)
	weirtest.Equal(t, "rows", l.IDs(name), span(0, rows))
}

func TestFlink(t *testing.T) {
	const rows = 3000
	l, commits := newShakyLake(t)
	stop := l.Compactor()
	l.Create("shop.orders", `{"schema": [{"name": "id", "type": "long"}]}`)
	l.Patch("shop.orders", eager)
	proctest.Output(t, l.java("flink", "Flink.java", l.snippet("Flink"), fmt.Sprint(rows)))
	l.wantOnce("shop.orders", rows, commits, stop)
}

func TestKafkaConnect(t *testing.T) {
	const rows = 2000
	l, commits := newShakyLake(t)
	stop := l.Compactor()
	connector := proctest.WriteFile(t, "connector.properties", l.snippet("Kafka Connect"))
	rest := proctest.FreeAddr(t)
	command := l.java("connect", "Connect.java", connector, fmt.Sprint(rows), proctest.FreeAddr(t), proctest.FreeAddr(t), rest)
	command.Addr = rest
	connect := proctest.Run(t, "connect", command)
	// The sink's task fails with a lost answer, whatever the catalog.
	worker := l.env.Client(connect.URL(), "")
	restartFailed := func() { worker.Do("POST /connectors/orders/restart?includeTasks=true&onlyFailed=true", "") }
	weirtest.Eventually(t, "the sink creates its table", func() bool { return l.Do("GET /tables/shop.orders", "").Status == http.StatusOK })
	l.Patch("shop.orders", eager)
	weirtest.Eventually(t, "all rows have landed", func() bool {
		restartFailed()
		return l.Table("shop.orders").Rows >= rows
	})
	// A second copy would come with the rounds after a last restart.
	for range 8 {
		restartFailed()
		time.Sleep(time.Second)
	}
	weirtest.Must(t, connect.Kill())
	l.wantOnce("shop.orders", rows, commits, stop)
	weirtest.WantWords(t, weirtest.JSON(l.Table("shop.orders").Schema), "Note")
}
