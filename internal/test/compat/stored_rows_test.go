package compat

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// This file has what only the last release could store.

const (
	idColumn     = `{"name": "id", "type": "long"}`
	buyer        = `{"name": "buyer", "type": {"type": "struct", "fields": [{"name": "name", "type": "string"}]}}`
	buyerWithAge = `{"name": "buyer", "type": {"type": "struct", "fields": [{"name": "name", "type": "string"}, {"name": "age", "type": "long"}]}}`
)

func schemaOf(columns ...string) string { return `{"schema": [` + strings.Join(columns, ",") + `]}` }

func TestQueuedRowsAreWritten(t *testing.T) {
	t.Parallel()
	old := startReleased(t, proctest.Released)
	old.Create("t", schemaOf(idColumn, buyer))
	old.Patch("t", `{"batching": {"windowMs": 60000}}`)
	first := weirtest.As[api.Receipt](old.Do("POST /tables/t/rows?wait=0", `{"id": 1, "buyer": {"name": "ann"}}`).Want(http.StatusAccepted))
	old.Patch("t", schemaOf(idColumn, buyerWithAge, `{"name": "note", "type": "string"}`))
	second := weirtest.As[api.Receipt](old.Do("POST /tables/t/rows?wait=0", `{"id": 2, "buyer": {"age": 40}, "note": "n"}`).Want(http.StatusAccepted))

	current := old.upgrade()
	current.Patch("t", `{"batching": {"windowMs": 0}}`)
	current.Drained("t")
	weirtest.Equal(t, "verdicts", []string{current.verdict(first), current.verdict(second)}, []string{"committed", "committed"})
	reader := icebergtest.NewPyIceberg(current.env, current.URL, "")
	weirtest.Equal(t, "ann's row", reader.IDs("t", "buyer.name = 'ann'"), []int64{1})
	weirtest.Equal(t, "the row with the later columns", reader.IDs("t", "buyer.age = 40 and note = 'n'"), []int64{2})
	current.wantSound("t")
}

func TestIcebergSnapshotsStayReadable(t *testing.T) {
	t.Parallel()
	const history = `
def history(url, name):
    table = connect(url).load_table(("default", name))
    scans = ((s, table.scan(snapshot_id=s.snapshot_id).to_arrow()) for s in table.snapshots())
    return [f"{s.snapshot_id} {s.schema_id} {table.schemas()[s.schema_id].as_struct()} {sorted(rows['id'].to_pylist())}" for s, rows in scans]
`
	read := func(r replica) (snapshots []string) {
		weirtest.Must(t, json.Unmarshal([]byte(icebergtest.NewPyIceberg(r.env, r.URL, history).Run("history", "t")), &snapshots))
		return snapshots
	}
	old := startReleased(t, proctest.Released)
	old.Create("t", schemaOf(idColumn, buyer))
	old.Append("t", "", `{"id": 1}`)
	read(old)
	old.Patch("t", schemaOf(idColumn, buyer, `{"name": "note", "type": "string"}`))
	old.Patch("t", schemaOf(idColumn, buyerWithAge, `{"name": "note", "type": "string"}`))
	old.Append("t", "", `{"id": 2, "buyer": {"age": 40}}`)
	before := read(old)
	weirtest.Equal(t, "snapshots of the release", len(before), 2)

	current := old.upgrade()
	weirtest.Equal(t, "snapshots after the upgrade", read(current), before)
	current.Patch("t", schemaOf(idColumn, buyerWithAge, `{"name": "note", "type": "string"}`, `{"name": "last", "type": "long"}`))
	current.Append("t", "", `{"id": 3, "last": 1}`)
	after := read(current)
	weirtest.Equal(t, "the earlier snapshots", after[:2], before)
	weirtest.WantWords(t, after[2], "6: last", "[1, 2, 3]")
}

func TestADeletedTableCanBeUndeleted(t *testing.T) {
	t.Parallel()
	old := startReleased(t, proctest.Released)
	old.Create("t", `{`+sampleColumns+`}`)
	old.commitSample("t", 1)
	old.Do("DELETE /tables/t", "").Want(http.StatusNoContent)

	current := old.upgrade()
	current.Do("POST /tables/t/undelete", "").Want(http.StatusOK)
	current.commitSample("t", 2)
	current.AwaitPublished("t")
	current.wantDeltaRows("t", 1, 2)
	current.wantSound("t")
}
