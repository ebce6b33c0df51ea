package readers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/weirtest"
)

// eachSource runs a test on a case as files.py makes it, and as the real test data has it.
func eachSource(t *testing.T, name string, test func(l *lake, folder string)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		l := newLake(t)
		test(l, l.write("write_case", name))
	})
	t.Run(name+" from the test data", func(t *testing.T) {
		t.Parallel()
		folder := weirtest.Data(t, "cases/"+name)
		test(newLake(t), folder)
	})
}

// beforeAndAfterCompaction puts a folder with a copy of one of its files, so that there is something to merge.
func (l *lake) beforeAndAfterCompaction(folder, rows string) {
	l.t.Helper()
	l.put("t", folder)
	l.wantRows("t", rows)
	weirtest.Equal(l.t, "files of a second run", l.put("t", folder).Files, 0)
	if l.Table("t").Files == 1 {
		data := l.env.Get(l.env.Table("t").Location.Join(l.List("t")[0].Path))
		again := filepath.Join(l.t.TempDir(), "again.parquet")
		weirtest.Must(l.t, os.WriteFile(again, data, 0o600))
		l.put("t", again)
		rows = "2 * " + rows
	}
	l.compact("t", 1)
	l.wantRows("t", rows)
}

func TestCasesThatAreTaken(t *testing.T) {
	t.Parallel()
	for name, rows := range map[string]string{
		"null-column":   `[{"v": 2.5}, {"v": None}]`,
		"delta-folder":  `[{"id": 1}, {"id": 3}]`,
		"polars-enum":   `[{"c": "red"}]`,
		"narrower":      `[{"id": 1, "f": 1.5}, {"id": 2, "f": 1.5}]`,
		"empty-v2-page": `[{"v": None}]`,
	} {
		eachSource(t, name, func(l *lake, folder string) { l.beforeAndAfterCompaction(folder, rows) })
	}
	eachSource(t, "footer-metadata", func(l *lake, folder string) {
		l.beforeAndAfterCompaction(folder, `[{"id": 0}, {"id": 1}]`)
		merged := l.env.Get(l.env.Table("t").Location.Join(l.List("t")[0].Path))
		weirtest.Equal(l.t, "the output has the key geo", strings.Contains(string(merged), `"primary_column"`), true)
	})
	eachSource(t, "old-lz4", func(l *lake, folder string) {
		l.beforeAndAfterCompaction(folder, `100_000 * [{}]`)
		weirtest.Equal(l.t, "the sum", deltatest.Read(l.env, "t", deltatest.Query{Sum: "id"}).Sum, 4_950_000)
	})
}

func TestCasesThatAreRefused(t *testing.T) {
	t.Parallel()
	eachSource(t, "partition-differs", func(l *lake, folder string) {
		l.wantRefusal(l.options("t", folder), "y=1/a.parquet", `column "y"`)
		l.Do("GET /tables/t", "").Want(404)
	})
	eachSource(t, "leading-zeros", func(l *lake, folder string) {
		l.put("t", filepath.Join(folder, "first"))
		l.wantRefusal(l.options("t", filepath.Join(folder, "second")), "01234")
		l.wantRefusal(l.options("t", filepath.Join(folder, "second", "zip=01234")), "01234")
		l.wantRows("t", `[{"zip": 90210}]`)
	})
}

func TestQuirksAreConvertedOrRefusedByColumn(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	folder := l.write("write_quirks")
	const rows = `expected_quirks()`
	l.beforeAndAfterCompaction(folder, rows)

	l.Create("verified", `{"verifyFiles": true, "schema": `+weirtest.JSON(l.Table("t").Schema)+`}`)
	for _, path := range weirtest.Glob(t, folder, "quirk-*") {
		column := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), "quirk-"), ".parquet")
		l.commitFile("verified", path, "refused/"+filepath.Base(path), "").WantProblem(400, "invalid_file", filepath.Base(path), `"`+column)
	}
	l.put("verified", folder)
	l.wantRows("verified", rows)
}
