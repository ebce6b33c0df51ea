package readers

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/client/put"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/weirtest"
)

// store copies a local folder into the bucket, and returns its URL.
func (l *lake) store(folder string) string {
	l.t.Helper()
	return l.storeAt(folder, objectkey.Location{Bucket: l.env.Config.Bucket, Key: "lake/" + ident.NewID() + "/"})
}

func (l *lake) storeAt(folder string, at objectkey.Location) string {
	l.t.Helper()
	weirtest.Must(l.t, fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(folder, path))
		l.env.Put(at.Join(path), data)
		return err
	}))
	return at.String()
}

func TestADeltaTableIsCopiedWithItsPartitions(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	folder := l.write("write_delta")
	const rows = `[{"id": 1, "zip": "007", "n": 1}, {"id": 3, "zip": "a b/c", "n": 2}, {"id": 4, "zip": None, "n": 2}, {"id": 5, "zip": "12", "n": 1}]`
	for name, source := range map[string]string{"local": folder, "stored": l.store(folder)} {
		l.put(name, source)
		l.wantRows(name, rows)
		got := l.Table(name)
		weirtest.Equal(t, "partitions", got.PartitionBy, []string{"zip", "n"})
		weirtest.Equal(t, "schema", weirtest.JSON(got.Schema),
			`[{"name":"id","nullable":false,"type":"long"},{"name":"zip","type":"string"},{"name":"n","type":"integer"}]`)
		weirtest.Equal(t, "it is a copy", got.Location == source, false)
		weirtest.Equal(t, "files of a second run", l.put(name, source).Files, 0)
	}
	l.call("delete_from_delta", folder)
	l.wantRefusal(l.options("local", folder), "could double rows")
}

func TestAFileThatLayOutsideItsPartitionsFolderIsNotPutTwice(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	folder := l.write("write_prefixed_delta")
	l.put("t", folder)
	l.wantRows("t", `[{"id": 1, "k": "a"}, {"id": 5, "k": "a"}]`)
	l.call("delete_from_delta", folder)
	l.wantRefusal(l.options("t", folder), "could double rows")
}

func TestADeltaTableIsCopiedWithoutTheRowsOfItsDeletionVectors(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	const rows = `[{"id": n, "k": "a"} for n in (1, 2, 4)]`
	for _, storage := range []string{"u", "i", "p"} {
		folder := l.write("write_six_rows")
		remove := func(positions string) { l.call("delete_by_vector", folder, storage, positions, "file:"+folder+"/") }
		l.put("before_"+storage, folder)
		remove("[0]")
		remove("[0, 3, 5]")
		l.wantRefusal(l.options("before_"+storage, folder), "could double rows")
		weirtest.Equal(t, "files that were rewritten", l.put(storage, folder).Rewritten, 1)
		l.wantRows(storage, rows)
		weirtest.Equal(t, "files of a second run", l.put(storage, folder).Files, 0)
		remove("[0, 1, 2, 3, 4, 5]")
		l.wantRefusal(l.options(storage, folder), "could double rows")
		weirtest.Equal(t, "rows once all are deleted", l.put("none_"+storage, folder).Rows, 0)
		remove("[6]")
		l.wantRefusal(l.options("beyond", folder), "deletes the row 6 of 6")
	}
	folder, at := l.write("write_six_rows"), objectkey.Location{Bucket: l.env.Config.Bucket, Key: "old/"}
	l.call("delete_by_vector", folder, "p", "[0, 3, 5]", strings.Replace(at.String(), "s3:", "s3a:", 1))
	l.put("stored", l.storeAt(folder, at))
	l.wantRows("stored", rows)

	split := l.options("split", l.write("write_six_rows"))
	split.PartitionBy = []string{"k", "bucket(2, id)"}
	l.call("delete_by_vector", split.Paths[0], "u", "[0, 3, 5]", "")
	_, err := put.Run(t.Context(), split)
	weirtest.Must(t, err)
	weirtest.Equal(t, "the rows in other partitions", l.IDs("split"), []int64{1, 2, 4})
	l.call("delete_by_vector", split.Paths[0], "u", "[0, 1, 3, 5]", "")
	l.wantRefusal(split, "could double rows")
}

func TestFoldersWithOtherLogsAreRefused(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for _, c := range []struct{ kind, below, word string }{
		{"damaged-vector", "", "the deletion vector is damaged"},
		{"far-vector", "", "does not lie in the table's folder"},
		{"half-mapping", "", "no physical name"},
		{"unknown-feature", "", "catalogManaged"},
		{"gap", "", "lacks version 1"},
		{"nested-delta", "", "is a Delta table"},
		{"nested-delta", "inner/k=1", "is a Delta table"},
		{"iceberg", "", "Iceberg"},
		{"iceberg", "data", "Iceberg"},
		{"hudi", "", "Hudi"},
		{"spark-stream", "", "_spark_metadata"},
	} {
		folder := l.write("write_logged", c.kind)
		l.wantRefusal(l.options("t", filepath.Join(folder, c.below)), c.word)
		l.wantRefusal(l.options("t", l.store(folder)+c.below), c.word)
	}
}

func TestAnAdoptedFolderIsCompactedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	folder := l.store(l.write("write_hive"))
	l.put("t", folder)
	weirtest.Equal(t, "the way on is told", strings.Contains(l.notes.String(), "--compact"), true)
	weirtest.Equal(t, "compaction", *l.Table("t").Compaction.Enabled, false)
	weirtest.Equal(t, "jobs", len(l.Poll("worker=test&wait=1")), 0)

	options := l.options("t", folder)
	options.Compact = true
	_, err := put.Run(t.Context(), options)
	weirtest.Must(t, err)
	defer l.Compactor()()
	weirtest.Eventually(t, "the folder is compacted", func() bool { return l.Table("t").Files == 1 })
	l.wantRows("t", `[{"id": i, "k": 1} for i in range(12)]`)

	l.wantRefusal(l.options("narrow", l.store(l.write("write_case", "narrower"))), "narrow.parquet", `column "f" is float`, "cannot be converted")
}
