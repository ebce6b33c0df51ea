package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/consumer"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestEachRecordLandsOnceThroughRebalances(t *testing.T) {
	s := newSite(t, 4)
	var stops []func()
	for _, members := range []int{1, 2, 3, 2, 3, 1} {
		s.produce(s.orders(200, 0, 1, 2, 3)...)
		for len(stops) < members {
			stops = append(stops, s.consume())
		}
		for ; len(stops) > members; stops = stops[1:] {
			stops[0]()
		}
		weirtest.Eventually(t, "the group is stable", func() bool {
			s.produce(s.orders(4, 0, 1, 2, 3)...)
			group := s.kafka.GroupInfo("weir.t." + topic)
			return group != nil && group.State == "Stable" && len(group.Members) == members
		})
	}
	_, err := kadm.NewClient(s.producer).CreatePartitions(t.Context(), 1, topic)
	weirtest.Must(t, err)
	s.producer = s.client()
	s.produce(s.orders(10, 4)...)
	s.caughtUp()
	s.awaitIDs(span(1, s.lastID))
}

// front passes requests on to the server, unless intercept answers them.
func (s *site) front(intercept func(w http.ResponseWriter, r *http.Request, server http.Handler) bool) string {
	at, err := url.Parse(s.URL)
	weirtest.Must(s.t, err)
	server := httputil.NewSingleHostReverseProxy(at)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/events") || !intercept(w, r, server) {
			server.ServeHTTP(w, r)
		}
	}))
	s.t.Cleanup(front.Close)
	return front.URL
}

func TestAFrozenConsumerWakesUpAndLandsNothingTwice(t *testing.T) {
	s := newSite(t, 1)
	frozen, wake := make(chan struct{}, 1), make(chan struct{})
	options := s.options(s.front(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		select {
		case frozen <- struct{}{}:
		default:
		}
		select {
		case <-wake:
		case <-t.Context().Done():
		}
		return false
	}))
	// In a group of its own it never hears that the partition is another's, which is the worst that a freeze can do.
	options.Group = "frozen"
	s.produce(s.orders(100, 0)...)
	s.env.Background(func(ctx context.Context) error { return consumer.Run(ctx, options) })
	<-frozen
	s.produce(s.orders(100, 0)...)
	stop := s.consume()
	s.awaitIDs(span(1, 200))
	stop()
	s.produce(s.orders(100, 0)...)
	close(wake)
	s.awaitIDs(span(1, 300))
	weirtest.Eventually(t, "it has counted only its own", func() bool { return strings.Contains(scrape(options.Metrics), "weir_consumer_records_total 100\n") })
	weirtest.WantWords(t, scrape(options.Metrics), "weir_consumer_conflicts_total 1\n")
	weirtest.Eventually(t, "it has no lag", func() bool { return strings.Contains(scrape(options.Metrics), `weir_consumer_lag{partition="0"} 0`) })
}

func TestLostAnswersRefusalsAndOutagesAreWaitedOut(t *testing.T) {
	s := newSite(t, 2)
	var requests atomic.Int64
	options := s.options(s.front(func(w http.ResponseWriter, r *http.Request, server http.Handler) bool {
		switch requests.Add(1) % 5 {
		case 1:
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusTooManyRequests)
		case 3:
			server.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusInternalServerError)
		case 4:
			if r.ContentLength < 200 {
				return false
			}
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			return false
		}
		return true
	}))
	s.kafka.ControlKey(int16(kmsg.JoinGroup), func(r kmsg.Request) (kmsg.Response, error, bool) {
		refusal := r.ResponseKind().(*kmsg.JoinGroupResponse)
		refusal.ErrorCode = kerr.UnknownServerError.Code
		return refusal, nil, true
	})
	s.env.Background(func(ctx context.Context) error { return consumer.Run(ctx, options) })
	for range 3 {
		s.produce(s.orders(50, 0, 1)...)
		s.kafka.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("the connection is cut"), true })
		s.awaitIDs(span(1, s.lastID))
	}
	s.caughtUp()
	s.awaitIDs(span(1, 150))
}

func TestOnlyCommittedTransactionsLand(t *testing.T) {
	s := newSite(t, 1)
	s.producer = s.client(kgo.TransactionalID("producer"))
	s.consume()
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		weirtest.Must(t, s.producer.BeginTransaction())
		s.produce(s.orders(10, 0)...)
		weirtest.Must(t, s.producer.EndTransaction(t.Context(), end))
	}
	s.caughtUp()
	s.awaitIDs(span(11, 20), span(31, 40))
}

func TestItStopsForATopicThatIsMadeAgain(t *testing.T) {
	s := newSite(t, 1)
	s.produce(s.orders(5, 0)...)
	message := s.untilStop()
	s.awaitIDs(span(1, 5))
	weirtest.Must(t, s.kafka.DeleteTopic(topic))
	weirtest.Must(t, s.kafka.CreateTopic(topic, 1, nil))
	s.producer = s.client()
	s.produce(s.orders(8, 0)...)
	weirtest.WantWords(t, message(), "made again", "--resume-at")
	s.wantStop("made again")
	s.awaitIDs(span(1, 5))
	stop := s.consume(func(o *consumer.Options) { o.ResumeAt = consumer.Earliest })
	s.awaitIDs(span(1, 13))
	stop()
	s.produce(s.orders(1, 0)...)
	s.consume()
	s.awaitIDs(span(1, 14))
}

func TestItStopsForRecordsThatHaveExpired(t *testing.T) {
	s := newSite(t, 2)
	s.produce(s.orders(10, 0)...)
	weirtest.Must(t, s.kafka.DeleteRecords(topic, 0, 5))
	stop := s.consume()
	s.awaitIDs(span(6, 10))
	stop()
	// No record of this partition has ever landed.
	s.produce(s.orders(10, 1)...)
	weirtest.Must(t, s.kafka.DeleteRecords(topic, 1, 3))
	s.wantStop("the records 0 to 2 of partition 1 have expired")
	s.produce(s.orders(1, 0)...)
	s.consume(func(o *consumer.Options) { o.ResumeAt = consumer.Latest })
	s.awaitIDs(span(6, 10), span(21, 21))
}

func TestItStartsAtTheLatestOnlyOnce(t *testing.T) {
	s := newSite(t, 2)
	latest := func(o *consumer.Options) { o.StartAt = consumer.Latest }
	s.produce(s.orders(4, 0)...)
	stop := s.consume(latest)
	s.caughtUp()
	stop()
	s.produce(s.orders(4, 0, 1)...)
	s.consume(latest)
	s.awaitIDs(span(5, 8))
}

func TestItReadsAgainForATableThatIsReplaced(t *testing.T) {
	s := newSite(t, 1)
	s.produce(s.orders(5, 0)...)
	s.Create("t", `{"schema": [{"name": "id", "type": "long"}]}`)
	held, replaced := make(chan struct{}), make(chan struct{})
	var requests atomic.Int64
	options := s.options(s.front(func(http.ResponseWriter, *http.Request, http.Handler) bool {
		if requests.Add(1) == 2 {
			close(held)
			<-replaced
		}
		return false
	}))
	go func() {
		for t.Context().Err() == nil {
			_ = consumer.Run(t.Context(), options) // it stops if it finds no table
		}
	}()
	s.awaitIDs(span(1, 5))
	s.produce(s.orders(5, 0)...)
	<-held
	s.Do("DELETE /tables/t", "").Want(http.StatusNoContent)
	s.Do("PUT /tables/t", `{"schema": [{"name": "id", "type": "long"}]}`)
	close(replaced)
	s.awaitIDs(span(1, 10))
}

func TestBadRecordsAreKept(t *testing.T) {
	s := newSite(t, 1)
	s.produce(
		&kgo.Record{Key: []byte("ann"), Value: []byte("{\n\"id\": 1,\n\"_offset\": 7}")}, record(0, `{"id": 2, "cut`), record(0, `[{"id": 3}]`),
		record(0, "\xff\x00"), &kgo.Record{Key: []byte("gone")}, record(0, `{ }`), record(0, `{"id": "many", "new": true}`),
	)
	s.Create("t", `{"schema": [{"name": "id", "type": "long"}], "ingest": {"unknownFields": "add"}}`)
	s.produce(record(0, `{"_key": "mine"}`))
	s.consume(func(o *consumer.Options) { o.Metadata = true })
	s.caughtUp()
	rows := strings.Join(s.Rows("t"), "\n")
	weirtest.Equal(t, "rows", s.Table("t").Rows, 7)
	weirtest.WantWords(t, rows, `{\"_key\":\"mine\"}`)
	weirtest.WantWords(t, rows, `{"id":1,"_key":"ann","_timestamp":"20`, `"_partition":0,"_offset":0,"_rescued":"{\"_offset\":7}"`, `\\\"cut\",\"_rawError\":\"the record 1 of partition 0`,
		"it is no object", `_rawBase64\":\"/wA=`, `"_offset":5}`, `"new":true`, `{\"id\":\"many\"}`)
}

func TestBatchesThatAreTooLargeAreSplit(t *testing.T) {
	s := newSite(t, 1, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "4000000"}))
	s.producer = s.client(kgo.ProducerBatchMaxBytes(3 << 20))
	s.Create("t", `{"schema": [{"name": "id", "type": "long"}, {"name": "text", "type": "string"}], "key": ["id"], "partitionBy": ["id"]}`)
	s.produce(s.orders(1100, 0)...)
	s.produce(record(0, fmt.Sprintf(`{"id": 1, "_op": "patch", "text": %q}`, strings.Repeat("a", 2<<20))))
	for _, id := range span(2, 1100) {
		s.producer.Produce(t.Context(), &kgo.Record{Key: fmt.Append(nil, id)}, nil)
	}
	weirtest.Must(t, s.producer.Flush(t.Context()))
	s.Patch("t", `{"ingest": {"windowMs": 60000}}`)
	s.consume()
	s.caughtUp()
	weirtest.Equal(t, "rows after the tombstones", s.IDs("t"), []int64{1})
	letters := weirtest.As[api.DeadLetterPage](s.Do("GET /tables/t/dead-letters", "")).DeadLetters
	weirtest.Equal(t, "dead letters", len(letters), 1)
	weirtest.Equal(t, "it has the record whole", len(letters[0].Body) > 2<<20, true)
}
