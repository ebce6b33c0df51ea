package readers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/test/weirtest"
)

// commitFile stores a local file of one row at a path, and commits it with more members.
func (l *lake) commitFile(name, local, path, more string) weirtest.Reply {
	l.t.Helper()
	data, err := os.ReadFile(local)
	weirtest.Must(l.t, err)
	l.env.Put(l.env.Table(name).Location.Join(path), data)
	return l.Do("POST /tables/"+name+"/commits", fmt.Sprintf(`{"add": [{"path": %q, "size": %d, "rows": 1 %s}]}`, path, len(data), more))
}

// file writes one with the rows of a Python list.
func (l *lake) file(name, rows string) string {
	l.t.Helper()
	return filepath.Join(l.write("write_rows", name, rows), name)
}

func TestNullableFalseIsKeptAndEnforced(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	const columns = `{"name": "id", "type": "long", "nullable": false},
		{"name": "s", "type": {"type": "struct", "fields": [{"name": "x", "type": "long", "nullable": false}]}},
		{"name": "l", "type": {"type": "array", "elementType": "long", "containsNull": false}}`
	created := l.Create("t", `{"verifyFiles": true, "schema": [`+columns+`]}`)
	weirtest.Equal(t, "nullable", created.Schema[0].Nullable, new(false))

	for column, rows := range map[string]string{
		"id":        `[{"id": 1}, {"id": None}]`,
		"s.x":       `[{"id": 1, "s": {"x": 1}}, {"id": 2, "s": {"x": None}}]`,
		"l.element": `[{"id": 1, "l": [1, None]}]`,
	} {
		l.wantRefusal(l.options("t", l.file("bad.parquet", rows)), "bad.parquet", `"`+column+`"`, "not nullable")
	}
	l.wantRefusal(l.options("t", l.file("bad.parquet", `[{"l": [1]}]`)), `"id" is missing`)
	l.commitFile("t", l.file("a", `[{"id": 1, "l": [1, None]}]`), "a", "").WantProblem(400, "invalid_file", `"l.element"`)

	const rows = `[{"id": 1, "s": {"x": 1}, "l": []}, {"id": 2, "s": None, "l": [1]}]`
	l.beforeAndAfterCompaction(l.file("good.parquet", rows), rows)
	l.call("want_not_nullable", l.Table("t").Location, "id")

	relaxed := strings.Replace(columns, "false", "true", 1)
	l.Do("PATCH /tables/t", `{"schema": [`+relaxed+`]}`).WantProblem(400, "invalid_request", `"id"`, "only POST alter")
	l.Do("PATCH /tables/t", `{"schema": [`+columns+`, {"name": "n", "type": "long", "nullable": false}]}`).
		WantProblem(400, "invalid_request", `"n" must be nullable`)
	silent := strings.Replace(columns, `, "nullable": false`, "", 1)
	weirtest.Equal(t, "nullable", l.Patch("t", `{"schema": [`+silent+`]}`).Schema[0].Nullable, new(false))

	l.Create("unverified", `{"verifyFiles": false, "partitionBy": ["k"], "schema": [{"name": "k", "type": "long", "nullable": false}, `+columns+`]}`)
	good := l.file("a", `[{"id": 1}]`)
	l.commitFile("unverified", good, "k=1/a", `, "stats": {"nullCount": {"id": 1}}`).WantProblem(400, "invalid_request", `"id"`)
	l.commitFile("unverified", good, "a", `, "partition": {"k": null}`).WantProblem(400, "invalid_request", `"k"`, "not nullable")
}

func TestAFieldIsAppendedInsideAStruct(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.put("t", l.file("a.parquet", `[{"s": {"x": 1}, "l": [{"x": 1}], "id": 1}]`))
	l.wantRows("t", `[{"s": {"x": 1}}]`)
	before := l.env.Table("t").Schema.IDs()

	wider := l.file("b.parquet", `[{"s": {"y": "b", "x": 2}, "l": [{"y": 2.5}], "id": 2, "new": 1}]`)
	options := l.options("t", wider)
	options.NoNewColumns = true
	l.wantRefusal(options, "--no-new-columns", `"s.y"`, `"l.element.y"`, `"new"`)
	weirtest.Equal(t, "new columns", l.put("t", wider).NewColumns, []string{"s.y", "l.element.y", "new"})
	weirtest.Equal(t, "they were announced", strings.Contains(l.notes.String(), `"s.y"`), true)
	weirtest.Equal(t, "ids before", before, []int{1, 2, 3, 4, 5, 6})
	weirtest.Equal(t, "ids after", l.env.Table("t").Schema.IDs(), []int{1, 2, 7, 3, 4, 5, 8, 6, 9})

	l.put("t", l.file("c.parquet", `[{"s": {"z": True}, "id": 3}]`))
	const rows = `[
		{"id": 1, "s": {"x": 1, "y": None, "z": None}, "l": [{"x": 1, "y": None}]},
		{"id": 2, "s": {"x": 2, "y": "b", "z": None}, "l": [{"x": None, "y": 2.5}]},
		{"id": 3, "s": {"x": None, "y": None, "z": True}, "l": None}]`
	l.wantRows("t", rows)
	l.compact("t", 1)
	l.wantRows("t", rows)
}

func TestEveryPartitionTypeIsRead(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.put("t", l.write("write_types", "partitioned"))
	l.wantRows("t", "2 * expected_types()")
	log := l.env.Get(l.env.Table("t").Location.Join(delta.Folder + delta.VersionName(1)))
	weirtest.Equal(t, "a timestamp has its zone", strings.Contains(string(log), `"timestamp":"2024-02-29T12:00:01.000000Z"`), true)
	l.compact("t", 3)
	l.wantRows("t", "2 * expected_types()")
}

func TestAnAppendedColumnIsNullInOlderFiles(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.put("t", l.file("a.parquet", `[{"id": 1}]`))
	l.wantRows("t", `[{"id": 1}]`)
	l.put("t", l.file("b.parquet", `[{"id": 2, "new": 5}]`))
	l.wantRows("t", `[{"id": 1}, {"id": 2}]`)
	l.call("want_nulls", l.Table("t").Location, "new", "1")
}

func TestForeignFieldIDsAreReplacedOrRefused(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	file := filepath.Join(l.write("write_numbered"), "a.parquet")
	l.Create("t", `{"verifyFiles": true, "schema": [{"name": "a", "type": "long"}, {"name": "b", "type": "long"}]}`)
	l.commitFile("t", file, "refused", "").WantProblem(400, "invalid_file", `"a" has the field id 2`)
	weirtest.Equal(t, "converted", l.put("t", file).Rewritten, 1)
	weirtest.Equal(t, "its path", strings.HasSuffix(l.List("t")[0].Path, "a.parquet"), true)
	l.wantRows("t", `[{"a": 1, "b": 2}]`)
}
