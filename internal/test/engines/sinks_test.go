package engines

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/support/loop"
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

// runFlink kills the job once it is done, has met every fault, and has had the time to send anything twice.
func (l lake) runFlink(commits *atomic.Int64, done func() bool, statements ...string) {
	t := l.env.T
	t.Helper()
	flink := proctest.Run(t, "flink", l.java("flink", "Flink.java", append([]string{l.snippet("Flink")}, statements...)...))
	weirtest.Eventually(t, "the stream has landed", func() bool { return commits.Load() >= 2*cutEvery && done() })
	time.Sleep(4 * time.Second)
	weirtest.Must(t, flink.Kill())
}

func TestFlink(t *testing.T) {
	const rows = 3000
	l, commits := newShakyLake(t)
	stop := l.Compactor()
	l.Create("shop.orders", `{"schema": [{"name": "id", "type": "long"}]}`)
	l.Patch("shop.orders", eager)
	l.runFlink(commits, func() bool { return l.Table("shop.orders").Rows >= rows }, fmt.Sprint("INSERT INTO weir.shop.orders SELECT id FROM ids WHERE id < ", rows))
	l.wantOnce("shop.orders", rows, commits, stop)
}

// In the second, one column is wider, one is optional, and two are new.
const (
	firstOrder = `{"schema": {"type": "struct", "fields": [{"field": "id", "type": "int64"}, {"field": "n", "type": "int32"}, {"field": "kind", "type": "string"},
		{"field": "to", "type": "struct", "fields": [{"field": "city", "type": "string"}]}]},
		"payload": {"id": %d, "n": 1, "kind": "a", "to": {"city": "Oslo"}}}`
	evolvedOrder = `{"schema": {"type": "struct", "fields": [{"field": "id", "type": "int64"}, {"field": "n", "type": "int64"},
		{"field": "kind", "type": "string", "optional": true}, {"field": "Note", "type": "string"},
		{"field": "to", "type": "struct", "fields": [{"field": "city", "type": "string"}, {"field": "zip", "type": "string"}]}]},
		"payload": {"id": %d, "n": 5000000000, "kind": null, "Note": "late", "to": {"city": "Oslo", "zip": "0150"}}}`
)

func TestKafkaConnect(t *testing.T) {
	const name = "shop.orders"
	l, commits := newShakyLake(t)
	stop := l.Compactor()
	kafka := startKafka(t)
	producer, err := kafka.Producer(t.Context(), "orders", 2, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	weirtest.Must(t, err)
	defer producer.Close()
	_, err = kadm.NewClient(producer).CreateTopic(t.Context(), 1, 1, nil, "control-iceberg")
	weirtest.Must(t, err)
	var evolved atomic.Bool
	var rows int64
	stopProducer := l.env.Background(func(ctx context.Context) error {
		for ; loop.Sleep(ctx, 15*time.Millisecond); rows++ {
			order := firstOrder
			if evolved.Load() {
				order = evolvedOrder
			}
			if err := producer.ProduceSync(context.WithoutCancel(ctx), kgo.SliceRecord(fmt.Appendf(nil, order, rows))).FirstErr(); err != nil {
				return err
			}
		}
		return nil
	})
	connect := startConnect(l.env, kafka, l.snippet("Kafka Connect"))
	// The sink's task fails with a lost answer, whatever the catalog.
	worker := l.env.Client(connect.URL(), "")
	restartFailed := func() { worker.Do("POST /connectors/orders/restart?includeTasks=true&onlyFailed=true", "") }
	await := func(what string, done func() bool) {
		t.Helper()
		weirtest.Eventually(t, what, func() bool {
			restartFailed()
			return done()
		})
	}

	await("the sink creates its table", func() bool { return l.Do("GET /tables/"+name, "").Status == http.StatusOK })
	l.Patch(name, eager)
	await("the first rows land", func() bool { return l.Table(name).Rows > 0 })
	evolved.Store(true)
	await("the stream has met every fault", func() bool {
		return commits.Load() >= 2*cutEvery && strings.Contains(weirtest.JSON(l.Table(name).Schema), "zip") && len(l.Jobs(name, "finished")) > 0
	})
	stopProducer()
	await("all rows have landed", func() bool { return l.Table(name).Rows >= rows })
	// A second copy would come with the rounds after a last restart.
	for range 8 {
		restartFailed()
		time.Sleep(time.Second)
	}
	weirtest.Must(t, connect.Kill())
	l.wantOnce(name, rows, commits, stop)
	duck := l.engine("duckdb")
	duck(l.snippet("DuckDB"))
	weirtest.Equal(t, "the two shapes", duck(`SELECT DISTINCT n, kind, Note, "to".city, "to".zip FROM weir.shop.orders ORDER BY n`),
		"1,a,None,Oslo,None 5000000000,None,late,Oslo,0150")
}
