package put_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/client/put"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/test/weirtest"
)

func (w *world) putText(text string, options put.Options) (put.Result, error) {
	options.Client, options.Table, options.Paths, options.Stdin = w.conn, w.table, []string{"-"}, strings.NewReader(text)
	return put.Run(w.t.Context(), options)
}

func TestCSVAndJSONMakeATableAndAreSafeToPutAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const text = "id,zip,at\n1,01234,2026-01-01T10:00:00Z\n2,90210,2026-01-02T10:00:00Z\n"
	options := put.Options{PartitionBy: []string{"day(at)"}}
	_, err := w.putText(text+"3,1,2026-01-03,surplus\n", options)
	wantError(t, err, "standard input", "row 3 (line 4)")
	w.server.Do("GET /tables/events", "").Want(404)

	result, err := w.putText(text, options)
	weirtest.Must(w.t, err)
	weirtest.Equal(t, "the schema", schema.StructOf(result.Inferred).String(), `struct<"id": long, "zip": string, "at": timestamp>`)
	weirtest.Equal(t, "files", result.Files, 2)

	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, _ = compressor.Write([]byte(`{"ID": 3, "zip": "7", "user": {"name": "a"}}`))
	weirtest.Must(w.t, compressor.Close())
	w.writeBytes("more.jsonl.gz", packed.Bytes())
	w.writeBytes("zip=007/in-folder.tsv", []byte("id\tat\n4\t\n"))
	weirtest.Equal(t, "new columns", w.mustPut(w.dir).NewColumns, []string{"user"})
	weirtest.Equal(t, "files of a second run", w.mustPut(w.dir).Skipped, 2)
	_, err = w.putText(text, options)
	wantError(t, err, "standard input", "--id")
	weirtest.Equal(t, "ids", w.server.IDs(w.table), []int64{1, 2, 3, 4})

	_, err = w.putText(text, put.Options{PartitionBy: []string{"zip"}})
	wantError(t, err, "weir alter")
	_, err = w.putText("id,price\n5,\"1,500\"\n", put.Options{})
	wantError(t, err, `"price"`, "--type price=string")
	_, err = w.putText("id;price\n5;1.5\n", put.Options{Delimiter: ";", Types: []string{"Price=decimal(9, 2)"}})
	weirtest.Must(w.t, err)
	weirtest.Equal(t, "the given type", w.describe().Schema[4].Type, "decimal(9,2)")
	w.write("stray.parquet")
	_, err = w.put(w.dir)
	wantError(t, err, "apart from Parquet")
}

func TestALargeInputIsWrittenInParts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var text strings.Builder
	text.WriteString("id,text\n")
	for id := range 1500 {
		fmt.Fprintf(&text, "%d,%s\n", id, strings.Repeat("a", 50_000))
	}
	result, err := w.putText(text.String(), put.Options{})
	weirtest.Must(w.t, err)
	w.rows = 1500
	w.checkRows()
	weirtest.Equal(t, "files", result.Files, 2)
}

func TestAFlatParquetFileIsSplit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("flat.parquet")
	options := put.Options{Client: w.conn, Table: w.table, Paths: []string{filepath.Join(w.dir, "flat.parquet")}, PartitionBy: []string{"truncate(10, id)"}}
	result, err := put.Run(t.Context(), options)
	weirtest.Must(w.t, err)
	weirtest.Equal(t, "files", result.Files, 5)
	w.server.Patch(w.table, `{"verifyFiles": true}`)
	w.write("next.parquet")
	result = w.mustPut(w.dir)
	weirtest.Equal(t, "new and skipped", [2]int64{result.Files, result.Skipped}, [2]int64{5, 5})
	w.checkRows()

	misplaced := w.files()[0]
	w.env.Put(w.env.Table(w.table).Location.Join("id_trunc=90/a"), w.env.Get(w.locate(misplaced)))
	commit := fmt.Sprintf(`{"add": [{"path": "id_trunc=90/a", "size": %d, "rows": %d}]}`, misplaced.Size, misplaced.Rows)
	w.server.Do("POST /tables/events/commits", commit).WantProblem(400, "invalid_file", "outside its partition")
}

func TestPutSaysWhereATableOfAUsedNameLies(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.writeBytes("sales.csv", []byte("id\n1\n"))
	w.mustPut(w.dir)
	w.server.Do("DELETE /tables/events", "").Want(204)
	var notes strings.Builder
	_, err := w.putText("id\n1\n", put.Options{Messages: &notes})
	weirtest.Must(w.t, err)
	weirtest.Equal(t, "notes", notes.String(), "The table lies at "+w.describe().Location+", since its usual place is not free: readers of that place will not find these rows.\n")
}
