package consumer_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math"
	"math/big"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/client/consumer"
	"github.com/weir/weir/internal/test/weirtest"
)

// registry serves schemas by their places in the list, after a first request that finds it down.
func (s *site) registry(format consumer.Format, schemas ...string) func(*consumer.Options) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var id int
		_, _ = fmt.Sscan(path.Base(r.URL.Path), &id)
		switch {
		case requests.Add(1) == 1:
			w.WriteHeader(http.StatusBadGateway)
		case id >= len(schemas):
			http.Error(w, `{"error_code": 40403, "message": "Schema not found"}`, http.StatusNotFound)
		case strings.Contains(schemas[id], `"type": "Address"`):
			_, _ = fmt.Fprintf(w, `{"schema": %q, "references": [{"name": "Address", "subject": "address", "version": 0}]}`, schemas[id])
		default:
			_, _ = fmt.Fprintf(w, `{"schema": %q}`, schemas[id])
		}
	}))
	s.t.Cleanup(server.Close)
	registry, err := consumer.NewRegistry(slog.New(slog.DiscardHandler), sr.URLs(server.URL))
	weirtest.Must(s.t, err)
	return func(o *consumer.Options) { o.Format, o.Registry = format, registry }
}

func (s *site) encode(schemas []string, id int, value map[string]any) []byte {
	s.t.Helper()
	var cache avro.SchemaCache
	var schema *avro.Schema
	for _, text := range []string{schemas[0], schemas[id]} {
		var err error
		schema, err = cache.Parse(text)
		weirtest.Must(s.t, err)
	}
	data, err := schema.AppendEncode(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), value)
	weirtest.Must(s.t, err)
	return data
}

func TestAvroKeepsItsLogicalTypes(t *testing.T) {
	s := newSite(t, 1)
	schemas := []string{
		`{"type": "record", "name": "Address", "fields": [{"name": "since", "type": {"type": "int", "logicalType": "date"}}]}`,
		`{"type": "record", "name": "Order", "fields": [{"name": "id", "type": "int"}]}`,
		`{"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"},
			{"name": "price", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}]},
			{"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
			{"name": "local", "type": {"type": "long", "logicalType": "local-timestamp-millis"}},
			{"name": "clock", "type": {"type": "int", "logicalType": "time-millis"}},
			{"name": "device", "type": {"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}},
			{"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["a", "b"]}},
			{"name": "ratio", "type": "float"}, {"name": "raw", "type": "bytes"}, {"name": "either", "type": ["int", "string"]},
			{"name": "to", "type": "Address"}, {"name": "past", "type": {"type": "map", "values": {"type": "array", "items": "Address"}}},
			{"name": "next", "type": ["null", "Order"]}]}`,
	}
	at := time.Date(1969, 12, 31, 23, 59, 59, 250_000_000, time.UTC)
	address := map[string]any{"since": at}
	first := s.encode(schemas, 1, map[string]any{"id": 1})
	s.produce(&kgo.Record{Value: first}, &kgo.Record{Value: s.encode(schemas, 2, map[string]any{
		"id": int64(1) << 40, "price": big.NewRat(-1205, 100), "at": at, "local": at, "clock": 90 * time.Second, "device": [16]byte{15: 1}, "kind": "b",
		"ratio": float32(math.Inf(-1)), "raw": []byte{255}, "either": 7, "to": address, "past": map[string]any{"k": []any{address}}, "next": nil,
	})}, record(0, "\x00\x00\x00\x00\x09x"), &kgo.Record{Value: append(first, 1)}, record(0, `{"id": 2}`))
	s.consume(s.registry(consumer.Avro, schemas...))
	s.caughtUp()
	rows := s.Rows("t")
	weirtest.Equal(t, "the good rows", rows[3:], []string{`{"id":1099511627776,"price":-12.05,"at":"1969-12-31T23:59:59.25Z","local":"1969-12-31 23:59:59.250000",` +
		`"clock":"00:01:30","device":"00000000-0000-0000-0000-000000000001","kind":"b","ratio":"-Inf","raw":"/w==","either":"7",` +
		`"to":{"since":"1969-12-31"},"past":[["k",[{"since":"1969-12-31"}]]]}`, `{"id":1}`})
	weirtest.WantWords(t, strings.Join(rows[:3], "\n"), "the registry has no schema 9", "bytes after its end", "does not start with a schema's id")
}

const userSchema = `{"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": [{"field": "id", "type": "int32"}, {"field": "bio", "type": "string"},
	{"field": "tags", "type": "array", "items": {"type": "int32"}}]}]}`

// change is one of Debezium's, with only what is read of it.
func change(partition int32, op string, lsn int, row string) *kgo.Record {
	r := record(partition, fmt.Sprintf(`{"schema":%s,"payload":{"op":%q,"before":%[3]s,"after":%[3]s,"source":{"lsn":%d}}}`, userSchema, op, row, lsn))
	r.Key = []byte(`{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]},"payload":{"id":0}}`)
	return r
}

// after gives a change the commit that came before its own.
func after(lastCommit int, r *kgo.Record) *kgo.Record {
	r.Value = bytes.Replace(r.Value, []byte(`"lsn"`), fmt.Appendf(nil, `"sequence":"[\"%d\",null]","lsn"`, lastCommit), 1)
	return r
}

func (s *site) rowsWithoutPositions() (rows []string) {
	for _, row := range s.Rows("t") {
		row, _, _ = strings.Cut(row, `,"_position"`)
		rows = append(rows, row+"}")
	}
	return rows
}

func debezium(o *consumer.Options) { o.Format = consumer.Debezium }

func TestDebeziumsChangesGoByLogPosition(t *testing.T) {
	s := newSite(t, 2)
	const unchanged = `"bio":"__debezium_unavailable_value","tags":[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]`
	step := func(what string, want []string, records ...*kgo.Record) {
		t.Helper()
		s.produce(records...)
		// A consumer for each step shows that none needs what the one before it knew.
		stop := s.consume(debezium)
		s.caughtUp()
		stop()
		weirtest.Equal(t, what, s.rowsWithoutPositions(), want)
	}
	step("the snapshot", []string{`{"id":1,"bio":"long","tags":[1]}`, `{"id":2}`},
		record(0, "not a change"), change(0, "r", 100, `{"id":1,"bio":"long","tags":[1]}`), change(0, "r", 100, `{"id":2}`))
	step("a transaction that was open meanwhile, a delete, and a repeat from before that", []string{`{"id":1,"bio":"long","tags":[1]}`, `{"id":3,"bio":"open"}`},
		change(0, "r", 100, `{"id":3}`), change(0, "u", 90, `{"id":3,"bio":"open"}`), change(0, "u", 110, `{"id":1,`+unchanged+`}`),
		change(0, "d", 130, `{"id":2}`), &kgo.Record{Key: []byte("{}")}, change(0, "u", 120, `{"id":2}`))
	step("a truncation that other partitions are ahead of and behind", []string{`{"id":4}`, `{"id":6}`},
		change(1, "c", 210, `{"id":4}`), change(0, "t", 200, `null`), change(0, "c", 220, `{"id":6}`), change(1, "c", 190, `{"id":5}`))
	step("an insert that has waited for the delete of its key", []string{`{"id":4}`, `{"id":6,"bio":"again"}`},
		after(230, change(0, "d", 310, `{"id":6}`)), after(320, change(0, "c", 300, `{"id":6,"bio":"again"}`)))
	step("a column named _op, and a change without a position", []string{`{"id":4,"bio":"kept"}`, `{"id":6,"bio":"again"}`},
		change(0, "u", 400, `{"id":4,"bio":"kept","_op":"delete"}`), change(0, "u", 0, `{"id":6}`))
	weirtest.Equal(t, "dead letters", len(s.DeadLetters("t")), 2)

	s.produce(change(0, "r", 5, `{"id":1}`))
	s.wantStop("The database has been replaced", debezium)
}

func TestTwoSnapshotsInOneFetchCanBeSentAgain(t *testing.T) {
	s := newSite(t, 1)
	s.produce(change(0, "r", 100, `{"id":1}`), change(0, "r", 200, `{"id":2}`))
	var requests atomic.Int64
	options := s.options(s.front(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) bool {
		fails := requests.Add(1)%2 == 1
		if fails {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return fails
	}), debezium)
	s.env.Background(func(ctx context.Context) error { return consumer.Run(ctx, options) })
	s.awaitIDs(span(1, 2))
}

func TestDebeziumInAvro(t *testing.T) {
	s := newSite(t, 1)
	schemas := []string{
		`{"type": "record", "name": "Key", "fields": [{"name": "id", "type": "int"}]}`,
		`{"type": "record", "name": "Envelope", "fields": [
			{"name": "before", "type": ["null", {"type": "record", "name": "Value", "fields": [{"name": "id", "type": "int"},
				{"name": "at", "type": ["null", {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}]},
				{"name": "photo", "type": ["null", "bytes"]},
				{"name": "sum", "type": ["null", {"type": "record", "name": "VariableScaleDecimal", "connect.name": "io.debezium.data.VariableScaleDecimal",
					"fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]}]}]}]},
			{"name": "after", "type": ["null", "Value"]}, {"name": "op", "type": "string"},
			{"name": "source", "type": {"type": "record", "name": "Source", "fields": [{"name": "lsn", "type": ["null", "long"]}]}}]}`,
	}
	for lsn, c := range []struct {
		op, side string
		row      map[string]any
	}{
		{"c", "after", map[string]any{"id": 1, "photo": []byte{1}}},
		{"c", "after", map[string]any{"id": 2}},
		{"u", "after", map[string]any{"id": 1, "at": 1, "photo": []byte("__debezium_unavailable_value"), "sum": map[string]any{"scale": 3, "value": []byte{255}}}},
		{"d", "before", map[string]any{"id": 2}},
	} {
		s.produce(&kgo.Record{
			Key:   s.encode(schemas, 0, map[string]any{"id": c.row["id"]}),
			Value: s.encode(schemas, 1, map[string]any{c.side: c.row, "op": c.op, "source": map[string]any{"lsn": lsn + 1}}),
		})
	}
	s.consume(s.registry(consumer.Debezium, schemas...))
	s.caughtUp()
	weirtest.Equal(t, "rows", s.rowsWithoutPositions(), []string{`{"id":1,"at":"1970-01-01 00:00:00.000001","photo":"AQ==","sum":"-0.001"}`})
}

func TestAWrongFormatMakesNoTable(t *testing.T) {
	s := newSite(t, 1)
	s.produce(s.orders(1000, 0)...)
	s.wantStop("first 1000 records can be read as debezium: it is no change of Debezium's", debezium)
	s.Do("GET /tables/t", "").Want(http.StatusNotFound)
}

func TestDebeziumsChangesNeedTheirFormat(t *testing.T) {
	s := newSite(t, 1)
	s.produce(change(0, "c", 1, `{"id":1}`))
	s.wantStop("give --format debezium")
}
