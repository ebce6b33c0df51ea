package contain

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// loader runs weir put against a replica, on files in a folder of its own.
type loader struct {
	*weirtest.Client
	t      *testing.T
	env    *weirtest.Env
	url    string
	folder string
}

func newLoader(t *testing.T) *loader {
	env := newEnv(t)
	replica, c := subject.Serve(env, "replica")
	return &loader{Client: c, t: t, env: env, url: replica.URL(), folder: t.TempDir()}
}

// write saves a file, with gzip if its name says so, and returns its path.
func (l *loader) write(name, content string) string {
	data := []byte(content)
	if strings.HasSuffix(name, ".gz") {
		var packed bytes.Buffer
		compressor := gzip.NewWriter(&packed)
		_, _ = compressor.Write(data)
		weirtest.Must(l.t, compressor.Close())
		data = packed.Bytes()
	}
	path := filepath.Join(l.folder, name)
	weirtest.Must(l.t, os.MkdirAll(filepath.Dir(path), 0o700))
	weirtest.Must(l.t, os.WriteFile(path, data, 0o600))
	return path
}

func (l *loader) run(weir proctest.Weir, stdin string, args ...string) (string, error) {
	command := weir.Command(l.t, l.env.Config.StoreConfig, append([]string{"put", "--url", l.url}, args...)...)
	cmd := exec.CommandContext(l.t.Context(), command.Path, command.Args...)
	cmd.Env, cmd.Stdin = command.Env, strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// put returns what a run that must succeed has printed.
func (l *loader) put(stdin string, args ...string) string {
	l.t.Helper()
	output, err := l.run(subject, stdin, args...)
	if err != nil {
		l.t.Fatalf("weir put %q: %v\n%s", args, err, output)
	}
	return output
}

// refused returns what a run that must fail has printed.
func (l *loader) refused(stdin string, args ...string) string {
	l.t.Helper()
	output, err := l.run(subject, stdin, args...)
	if err == nil {
		l.t.Fatalf("weir put %q succeeded:\n%s", args, output)
	}
	return output
}

// eachValue reads those that are not null from a table's live files.
func (l *loader) eachValue(name string, visit func(column *packed.Field, value packed.Reader)) {
	var settings table.Settings
	weirtest.Must(l.t, json.Unmarshal(l.Do("GET /tables/"+name, "").Want(200).Body, &settings))
	columns := settings.Schema.WithIDs(l.Table(name).FieldIDs)
	layout := packed.Layout(columns)
	for _, file := range l.List(name) {
		open := func(ctx context.Context) (parquet.Source, error) {
			return l.env.Stores.Objects.Reader(ctx, objectkey.DefaultLocation(l.env.Config.Bucket, name).Join(file.Path)), nil
		}
		weirtest.Must(l.t, read.Rows(l.t.Context(), parquet.Input{Size: file.Size, Open: open}, columns, nil, func(data []byte) error {
			row := packed.Reader(data)
			for position := row.Member(); position >= 0; position = row.Member() {
				visit(layout.Fields[position], row.Value(layout.Fields[position]))
			}
			return nil
		}))
	}
}

func (l *loader) wantIDs(table string, want ...int64) {
	l.t.Helper()
	var ids []int64
	l.eachValue(table, func(column *packed.Field, value packed.Reader) {
		if column.Name == "id" {
			ids = append(ids, value.Integer())
		}
	})
	slices.Sort(ids)
	weirtest.Equal(l.t, "the ids of "+table, ids, want)
}

func TestPutOfAGrownFileAddsOnlyItsNewRows(t *testing.T) {
	l := newLoader(t)
	for name, nights := range map[string][]string{
		"plain.csv":   {"id\n1\n2\n", "id\n1\n2\n3\n", "id\n1\n2\n3\n4\n"},
		"open.csv":    {"id\n1\n2", "id\n1\n2\n3", "id\n1\n2\n3\n4"},
		"gz.csv.gz":   {"id\n1\n2\n", "id\n1\n2\n3\n4\n"},
		"resaved.csv": {"id,v\n1,0.5\n2,1\n", "v;id;more\r\n0,5;1;\r\n1;2;\r\n2;3;x\r\n3;4;y\r\n"},
		"lines.jsonl": {`{"id": 1}` + "\n" + `{"id": 2}`, `{"id": 1}` + "\n" + `{"id": 2}` + "\n" + `{"id": 3}` + "\n" + `{"id": 4}`},
		"array.json":  {`[{"id": 1}, {"id": 2}]`, `[{"id": 1}, {"id": 2}, {"id": 3}, {"id": 4}]`},
		"swapped.csv": {"id\n1\n2\n", "id\n3\n4\n"},
	} {
		table, _, _ := strings.Cut(name, ".")
		for _, content := range nights {
			path := l.write(name, content)
			l.put("", table, path)
			weirtest.WantWords(t, l.put("", table, path), "Skipped")
		}
		l.wantIDs(table, 1, 2, 3, 4)
	}
}

func TestPutRefusesAFileThatChangedInAnotherWay(t *testing.T) {
	l := newLoader(t)
	l.put("", "t", l.write("sales.csv", "id\n1\n2\n3"))
	for _, changed := range []string{"id\n1\n7\n3\n4\n", "id\n7\n2\n3\n", "id\n0\n1\n2\n3\n", "id\n2\n3\n4\n", "id\n1\n2\n35\n", "id\n1\n"} {
		weirtest.WantWords(t, l.refused("", "t", l.write("sales.csv", changed)), "sales.csv", "has changed", "--id")
	}
	l.put("", "t", l.write("sales.csv", "id\n1\n5\n"), "--id", "mended")
	l.put("", "t", l.write("sales.csv", "id\n1\n5\n6\n"))
	l.wantIDs("t", 1, 1, 2, 3, 5, 6)
}

func TestPutOfEqualContentFromElsewhereNeedsAnID(t *testing.T) {
	const content = "id\n1\n"
	l := newLoader(t)
	l.put(content, "piped", "-")
	weirtest.WantWords(t, l.refused(content, "piped", "-"), "standard input", "--id")
	for _, id := range []string{"monday", "monday", "tuesday"} {
		l.put(content, "piped", "-", "--id", id)
	}
	weirtest.WantWords(t, l.put("id\n2\n", "piped", "-", "--id", "monday"), "Nothing was added")
	l.wantIDs("piped", 1, 1, 1)

	l.put("", "filed", l.write("monday/sales.csv", content))
	tuesday := l.write("tuesday/sales.csv", content)
	weirtest.WantWords(t, l.refused("", "filed", tuesday), tuesday, "--id")
	l.put("", "filed", tuesday, "--id", "tuesday")
	l.put("", "filed", l.write("wednesday/sales.csv", "id\n2\n"))
	l.put("", "filed", l.folder+"/tuesday/../monday")
	l.wantIDs("filed", 1, 1, 2)
}

func TestPutOfEmptyInputSucceeds(t *testing.T) {
	l := newLoader(t)
	putEmpties := func() {
		l.put("", "t", "-")
		for name, content := range map[string]string{"a.csv": "", "b.csv": "id,other\n", "c.json": "[]", "d.jsonl.gz": ""} {
			weirtest.WantWords(t, l.put("", "t", l.write(name, content)), "no rows")
		}
	}
	putEmpties()
	l.Do("GET /tables/t", "").Want(404)
	l.put("id\n1\n", "t", "-")
	putEmpties()
	weirtest.Equal(t, "version and columns", []int{int(l.Table("t").Version), len(l.Table("t").Schema)}, []int{1, 1})
}

func TestPutKnowsWhatTheReleaseLoaded(t *testing.T) {
	l := newLoader(t)
	for _, name := range []string{"plain.csv", "gz.csv.gz"} {
		table, _, _ := strings.Cut(name, ".")
		path := l.write(name, "id\n1\n2")
		output, err := l.run(proctest.Released, "", table, path)
		if err != nil {
			t.Fatal(output)
		}
		l.put("", table, path)
		l.wantIDs(table, 1, 2)
	}
	for _, content := range []string{"id\n1\n2\n3\n", "id\n1\n2\n3\n4\n"} {
		l.put("", "plain", l.write("plain.csv", content))
	}
	l.wantIDs("plain", 1, 2, 3, 4)
}

func TestPutLoadsRemovedAndRevertedRowsAgain(t *testing.T) {
	l := newLoader(t)
	proctest.Run(t, "compactor", subject.CompactorCommand(t, l.env.Config.StoreConfig, l.url))
	parquetOf := func(id int64) string {
		var data bytes.Buffer
		weirtest.Must(t, sample.Write(&data, id, 1))
		return data.String()
	}
	undos := map[string]func(table string){
		"revert": func(table string) {
			l.Do("POST /tables/"+table+"/revert", `{"fromVersion": 2, "toVersion": 2}`).Want(200)
		},
		"restore": func(table string) { l.Do("POST /tables/"+table+"/restore", `{"version": 1}`).Want(200) },
		"remove":  func(table string) { l.Commit(table, api.Commit{Remove: weirtest.Paths(l.List(table))}) },
		"empty":   func(table string) { l.Commit(table, api.Commit{RemovePartitions: []api.Partition{{"k": new("1")}}}) },
	}
	for format, contentOf := range map[string]func(int64) string{
		"csv":     func(id int64) string { return fmt.Sprintf("id\n%d\n", id) },
		"json":    func(id int64) string { return fmt.Sprintf(`{"id": %d}`, id) },
		"parquet": parquetOf,
	} {
		first, second := l.write("k=1/a."+format, contentOf(1)), l.write("k=1/b."+format, contentOf(2))
		for name, undo := range undos {
			table := format + "_" + name
			l.put("", table, first)
			l.put("", table, second)
			l.CompactTo(table, 1)
			undo(table)
			weirtest.WantWords(t, l.put("", table, first, second), "Committed")
			weirtest.WantWords(t, l.put("", table, first, second), "Skipped 2 files")
			l.wantIDs(table, 1, 2)
		}
	}
}
