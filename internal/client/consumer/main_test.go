package consumer_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/consumer"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const topic = "orders"

func TestMain(m *testing.M) { proctest.Main(m) }

// site is a server, and a broker with one topic that goes into the table t.
type site struct {
	*weirtest.Replica
	t        *testing.T
	env      *weirtest.Env
	kafka    *kfake.Cluster
	producer *kgo.Client
	lastID   int64
}

func newSite(t *testing.T, partitions int32, more ...kfake.Opt) *site {
	t.Helper()
	t.Parallel()
	env := weirtest.New(t)
	kafka, err := kfake.NewCluster(append(more, kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic), kfake.GroupMinSessionTimeout(time.Second))...)
	weirtest.Must(t, err)
	t.Cleanup(kafka.Close)
	s := &site{Replica: env.Start(), t: t, env: env, kafka: kafka}
	s.producer = s.client()
	return s
}

func (s *site) client(more ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	client, err := kgo.NewClient(append(more, kgo.SeedBrokers(s.kafka.ListenAddrs()...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))...)
	weirtest.Must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *site) produce(records ...*kgo.Record) {
	s.t.Helper()
	weirtest.Must(s.t, s.producer.ProduceSync(s.t.Context(), records...).FirstErr())
}

func record(partition int32, value string) *kgo.Record {
	return &kgo.Record{Partition: partition, Value: []byte(value)}
}

// orders makes records with the next ids, for the partitions in turn.
func (s *site) orders(count int, partitions ...int32) (records []*kgo.Record) {
	for i := range count {
		s.lastID++
		records = append(records, record(partitions[i%len(partitions)], fmt.Sprintf(`{"id": %d}`, s.lastID)))
	}
	return records
}

func span(first, last int64) (ids []int64) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

func (s *site) options(url string, tweaks ...func(*consumer.Options)) consumer.Options {
	s.t.Helper()
	conn, err := api.Connect(url)
	weirtest.Must(s.t, err)
	s.t.Cleanup(conn.Close)
	options := consumer.Options{
		Client: conn, Table: "t", Topic: topic, Metrics: consumer.NewMetrics(), Log: slog.New(slog.NewTextHandler(s.t.Output(), nil)),
		Kafka: []kgo.Opt{
			kgo.SeedBrokers(s.kafka.ListenAddrs()...), kgo.HeartbeatInterval(100 * time.Millisecond), kgo.FetchMaxWait(20 * time.Millisecond),
			kgo.MetadataMaxAge(time.Second), kgo.MetadataMinAge(100 * time.Millisecond),
		},
	}
	for _, tweak := range tweaks {
		tweak(&options)
	}
	return options
}

// consume runs a consumer that must not end by itself.
func (s *site) consume(tweaks ...func(*consumer.Options)) (stop func()) {
	options := s.options(s.URL, tweaks...)
	return s.env.Background(func(ctx context.Context) error { return consumer.Run(ctx, options) })
}

// wantStop runs one that must.
func (s *site) wantStop(words string, tweaks ...func(*consumer.Options)) {
	s.t.Helper()
	weirtest.WantWords(s.t, s.untilStop(tweaks...)(), words)
}

func (s *site) untilStop(tweaks ...func(*consumer.Options)) (message func() string) {
	options := s.options(s.URL, tweaks...)
	return weirtest.Later(func() string {
		ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
		defer cancel()
		return fmt.Sprint(consumer.Run(ctx, options))
	})
}

// caughtUp waits until the group has been told of the topic's end, which it is only once the table is there.
func (s *site) caughtUp() {
	s.t.Helper()
	admin := kadm.NewClient(s.client())
	weirtest.Eventually(s.t, "the group has no lag", func() bool {
		ends, err := admin.ListEndOffsets(s.t.Context(), topic)
		weirtest.Must(s.t, err)
		committed, _ := admin.FetchOffsets(s.t.Context(), "weir.t."+topic) // the group may not exist yet
		for partition, end := range ends[topic] {
			if committed[topic][partition].At != end.Offset {
				return false
			}
		}
		return true
	})
}

func (s *site) awaitIDs(want ...[]int64) {
	s.t.Helper()
	all := slices.Concat(want...)
	weirtest.Eventually(s.t, "the rows have landed", func() bool {
		reply := s.Do("GET /tables/t", "")
		return reply.Status == http.StatusOK && weirtest.As[api.Table](reply).Rows >= int64(len(all))
	})
	weirtest.Equal(s.t, "rows", s.IDs("t"), all)
}

func scrape(metrics *consumer.Metrics) string {
	reply := httptest.NewRecorder()
	metrics.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", http.NoBody))
	return reply.Body.String()
}
