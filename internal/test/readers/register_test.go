package readers

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed testdata/register.py
var registerScript string

const readDeltaIDs = `
def delta_ids(url, condition):
    import deltalake, pyarrow
    rows = deltalake.QueryBuilder().register("t", open_table(url)).execute("SELECT id FROM t WHERE " + condition).read_all()
    return str(sorted(pyarrow.table(rows)["id"].to_pylist()))

def polars_values(url, column):
    return str(scan(open_table(url), "polars").sort_by("id")[column].to_pylist())
`

// source is a table that another catalog has written.
type source struct {
	*lake
	py       *icebergtest.PyIceberg
	location objectkey.Location
	metadata string
}

// source has a function of testdata/register.py write one. It lies where a table that the catalog creates would delete its files.
func (l *lake) source(function string, args ...string) source {
	l.t.Helper()
	s := source{lake: l, py: icebergtest.NewPyIceberg(l.env, l.URL, registerScript)}
	s.location = objectkey.NamespaceLocation(l.env.Config.Bucket, "default").Join(ident.NewID() + "/")
	written := s.py.Run(function, append([]string{strings.TrimSuffix(s.location.String(), "/")}, args...)...)
	weirtest.Must(l.t, json.Unmarshal([]byte(written), &s.metadata))
	return s
}

func (s source) register(as *weirtest.Client, name string) weirtest.Reply {
	return as.Do("POST /iceberg/v1/namespaces/default/register", fmt.Sprintf(`{"name": %q, "metadata-location": %q}`, name, s.metadata))
}

func (l *lake) wantDeltaIDs(name, condition, ids string) {
	l.t.Helper()
	deltatest.Await(l.env, name)
	weirtest.Equal(l.t, "Delta's ids where "+condition, deltatest.Call[string](l.env, readDeltaIDs, "delta_ids", deltatest.URL(l.env, name), condition), ids)
}

func TestARegisteredTableHasItsSourcesRowsAndGoesOn(t *testing.T) {
	t.Parallel()
	s := newLake(t).source("write_evolved")
	objects := s.env.Keys(s.location)
	s.py.Run("register", "t", s.metadata)
	s.py.Run("want_as_source", "t", s.metadata)
	properties := s.env.Table("t").Catalog.Properties
	weirtest.Equal(t, "the properties", properties, map[string]string{"owner": "ann"})
	for file, err := range s.Conn.Files(t.Context(), "t", &api.ListFilesParams{DeletionVectors: new(true)}) {
		weirtest.Must(t, err)
		weirtest.Equal(t, file.Path+" is the source's own", slices.Contains(objects, s.location.Key+file.Path), true)
	}
	s.wantDeltaIDs("t", "true", "[1, 3, 4, 5, 7]")
	weirtest.Equal(t, "Polars on Delta", deltatest.Call[string](s.env, readDeltaIDs, "polars_values", deltatest.URL(s.env, "t"), "k"),
		"['a', None, 'a b/c', None, None]")
	s.wantDeltaIDs("t", "k = 'a b/c' OR note = 'n'", "[4, 7]")

	s.Append("t", "", `{"id": 8, "at": "2026-01-02T04:00:00"}`)
	s.py.Run("append_through_weir", "t", `{"id": 9}`)
	s.Patch("t", `{"retention": {"removedFileSeconds": 1, "commitSeconds": 1}}`)
	s.compact("t", 5)
	weirtest.Equal(t, "the rows", s.py.IDs("t", ""), []int64{1, 3, 4, 5, 7, 8, 9})
	s.wantDeltaIDs("t", "true", "[1, 3, 4, 5, 7, 8, 9]")

	s.Do("DELETE /iceberg/v1/namespaces/default/tables/t?purgeRequested=true", "").Want(204)
	left := s.env.Keys(s.location)
	weirtest.Equal(t, "the source's objects that are gone", slices.DeleteFunc(objects, func(key string) bool { return slices.Contains(left, key) }), []string{})
}

func TestARegisteredTableKeepsTheSchemasThatItsFilesNeed(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for _, name := range []string{"renamed", "widened", "odd", "added", "empty"} {
		s := l.source("write_" + name)
		s.py.Run("register", name, s.metadata)
		s.py.Run("want_as_source", name, s.metadata)
	}
	l.wantRows("added", `[{"id": 1, "k": "a"}, {"id": 2, "k": "b"}]`)
	l.Append("renamed", "", `{"id": 3, "k": "a", "s": "row"}`)
	l.compact("renamed", 1)
	py := icebergtest.NewPyIceberg(l.env, l.URL, registerScript)
	weirtest.Equal(t, "the column that took a dropped one's name", py.Run("read_column", "renamed", "s"), `[null, "new", "row"]`)
	l.wantDeltaIDs("renamed", "s IS NULL AND count = 5", "[1]")
}

func TestARegisteredTablesDeletesGoBySequenceNumberAndPartition(t *testing.T) {
	t.Parallel()
	s := newLake(t).source("write_upserted")
	s.py.Run("register", "t", s.metadata)
	check := func() {
		t.Helper()
		weirtest.Equal(t, "the rows", s.py.IDs("t", ""), []int64{1, 2, 3, 6, 8})
		weirtest.Equal(t, "their partitions", s.py.IDs("t", "k = 'a'"), []int64{2, 3, 8})
		s.wantDeltaIDs("t", "true", "[1, 2, 3, 6, 8]")
	}
	check()
	weirtest.Equal(t, "the count", s.Table("t").Rows, 5)
	s.compact("t", 3)
	check()
}

func TestWhatCannotBeRegisteredIsRefusedByName(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for kind, words := range map[string]string{
		"version 1": "format version 1", "version 3": "format version 3", "branch": `branch \"audit\"`, "tag": `tag \"v1\"`,
		"orc": "is ORC", "outside": "lies outside the table's location", "lost": "does not exist", "keyed": "weir.key",
		"no mapping": "has no field ids", "renamed": "weir.delta.features", "basic": "deletionVectors",
		"deletes by a dropped column": "must be top-level columns", "widened partitions": "has been widened", "void": `transform \"void\"`,
		"reused id": "an id of its own",
	} {
		s := l.source("write_unfit", kind)
		objects := l.env.Keys(s.location)
		weirtest.WantWords(t, string(s.register(l.Client, "t").Want(400).Body), words)
		weirtest.Equal(t, kind+": the source's objects", l.env.Keys(s.location), objects)
		l.Do("GET /tables/t", "").Want(404)
	}
}

func TestRegisteringNeedsAnAdminAFreeNameAndAFreeLocation(t *testing.T) {
	t.Parallel()
	s := newLake(t).source("write_empty")
	url := s.env.Start(s.env.WithTokens("admin ADMIN\nwriter WRITER\nadmin BOUND tables=t")).URL
	admin := s.env.Client(url, "ADMIN")
	s.register(s.env.Client(url, "WRITER"), "t").Want(403)
	s.register(s.env.Client(url, "BOUND"), "t").Want(403)
	s.register(admin, "t").Want(200)
	s.register(admin, "t").Want(409)
	weirtest.WantWords(t, string(s.register(admin, "other").Want(400).Body), "overlaps")
	s.metadata += "x"
	weirtest.WantWords(t, string(s.register(admin, "other").Want(400).Body), "does not exist")
}
