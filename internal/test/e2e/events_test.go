package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/internal/test/weirtest"
)

const growingTable = `{"schema": [{"name": "id", "type": "long"}], "ingest": {"unknownFields": "add"}}`

func TestEventsRescueWhatDoesNotFit(t *testing.T) {
	_, weir := start(t, `{"schema": [{"name": "id", "type": "long"}, {"name": "at", "type": "timestamp"}]}`)
	const body = `{"id": 1, "at": 1767225600}` + "\n" + `{"id": 2, "at": "soon", "extra": [1]}` + "\n" + `{"id": 3, "a` + "\n" + `{"id": 4}`
	first := receipt(weir.Do("POST /tables/t/events?dedupe=body", body).Want(200))
	equal(t, "rescued values", *first.Rescued, 3)
	equal(t, "added columns", *first.AddedColumns, []string{"_rescued"})
	equal(t, "the version of a repeat", receipt(weir.Do("POST /tables/t/events?dedupe=body", body).Want(200)).Version, first.Version)
	weir.AwaitPublished("t")
	equal(t, "rows", weir.Table("t").Rows, 4)
	equal(t, "counts", weir.Table("t").Rescued, map[string]int64{"at": 1, "extra": 1, "_raw": 1})
	equal(t, "the metric", weir.Metric("weir_rescued_values_total"), 3)
}

func TestAnEventThatCannotBeARowIsADeadLetter(t *testing.T) {
	_, weir := start(t, `{"schema": [{"name": "id", "type": "long", "nullable": false}]}`)
	equal(t, "dead letters", *receipt(weir.Do("POST /tables/t/events", `[{"id": 1}, {"id": "lost?"}]`).Want(200)).DeadLetters, 1)
	equal(t, "dead letters, with no row", *receipt(weir.Do("POST /tables/t/events", `{"id": "alone"}`).Want(200)).DeadLetters, 1)
	equal(t, "rows", weir.IDs("t"), []int64{1})
	weirtest.WantWords(t, weirtest.JSON(weir.DeadLetters("t")), "lost?", "alone")
}

func TestRacingSendersThatDisagreeOnATypeAllLand(t *testing.T) {
	env, weir := start(t, growingTable)
	replicas := []*weirtest.Replica{weir, env.Start()}
	var senders sync.WaitGroup
	for id, value := range []string{`1.5`, `"text"`, `{"x": 1}`, `[true]`} {
		senders.Go(func() {
			replicas[id%2].Do("POST /tables/t/events", fmt.Sprintf(`{"id": %d, "v": %s}`, id, value)).Want(200)
		})
	}
	senders.Wait()
	equal(t, "rows", weir.IDs("t"), []int64{0, 1, 2, 3})
}

func TestFieldsBeyondTheLimitsAreRescued(t *testing.T) {
	_, weir := start(t, growingTable)
	var event strings.Builder
	event.WriteString(`{"id": 1, "deep": ` + strings.Repeat(`{"a": `, 200) + "1" + strings.Repeat("}", 200))
	for n := range 3000 {
		fmt.Fprintf(&event, `, "f%d": 1`, n)
	}
	rescued := *receipt(weir.Do("POST /tables/t/events", event.String()+"}").Want(200)).Rescued
	columns := len(weir.Table("t").Schema)
	equal(t, fmt.Sprint(columns, " columns, and ", rescued, " rescued values"), columns <= 1001 && columns+int(rescued) >= 3003, true)
	equal(t, "rows", weir.IDs("t"), []int64{1})
}

func TestADroppedColumnIsNotAddedAgainByEvents(t *testing.T) {
	_, weir := start(t, growingTable)
	weir.Do("POST /tables/t/events", `{"id": 1, "secret": "a"}`).Want(200)
	weir.Do("POST /tables/t/alter", `{"changes": [{"drop": "secret"}]}`).Want(200)
	equal(t, "added columns", *receipt(weir.Do("POST /tables/t/events", `{"id": 2, "secret": "b"}`).Want(200)).AddedColumns, []string{"_rescued"})
	equal(t, "rows", weir.IDs("t"), []int64{1, 2})
	weir.Do("POST /tables/t/alter", `{"changes": [{"drop": "_rescued"}]}`).WantProblem(400, "invalid_request", "must stay")
}

func TestAShipperWithAPasswordCreatesATableOnlyAsAnAdmin(t *testing.T) {
	weir, as := startGuarded(t)
	send := func(password string) weirtest.Reply {
		anonymous := weir.Client
		return anonymous.Do("POST /tables/logs/events", `{"id": 1}`, "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("any:"+password)))
	}
	send("wrong").Want(401)
	send("sender-secret").Want(404)
	send("admin-secret").Want(200)
	send("sender-secret").Want(200)
	equal(t, "rows", as("admin").IDs("logs"), []int64{1, 1})
}

func TestEventsInTooManyPartitionsAreDeadLetters(t *testing.T) {
	_, weir := start(t, `{"schema": [{"name": "id", "type": "long"}, {"name": "note", "type": "string"}], "partitionBy": ["id"]}`)
	var body strings.Builder
	for id := range 1002 {
		fmt.Fprintf(&body, `{"id": %d}`, id)
	}
	got := receipt(weir.Do("POST /tables/t/events", body.String()).Want(200))
	equal(t, "dead letters", *got.DeadLetters, 2)
	equal(t, "rows", weir.Table("t").Rows, 1000)
}

func TestRefusedRowsAddNoColumn(t *testing.T) {
	_, weir := start(t, growingTable)
	weir.Do("POST /tables/t/rows", `{"id": 1, "new": 1} {"id": "x"}`).WantProblem(400, "invalid_row", `"x"`)
	equal(t, "columns", len(weir.Table("t").Schema), 1)
	weir.Append("t", "", `{"id": 1, "new": 1}`)
	equal(t, "columns", len(weir.Table("t").Schema), 2)
}
