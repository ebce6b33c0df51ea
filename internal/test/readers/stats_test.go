package readers

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestVerifiedFilesGetTheStatsOfTheirFooters(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.Replica = l.env.Start(func(c *server.Config) { c.CommitURL = l.URL })
	l.Create("t", `{"verifyFiles": true, "partitionBy": ["k"], "schema": [{"name": "k", "type": "long"}, {"name": "id", "type": "long"}]}`)
	const wrong = `, "stats": {"minValues": {"id": 100}, "maxValues": {"id": 200}, "nullCount": {"id": 0}}`
	file := l.file("a", `[{"id": 7, "k": 1}]`)
	first := l.commitFile("t", file, "k=1/a", wrong).Want(200)
	weirtest.Equal(t, "a resend", string(l.commitFile("t", file, "k=1/a", wrong).Want(200).Body), string(first.Body))
	l.wantRows("t", `[{"id": 7, "k": 1}]`)
	weirtest.Equal(t, "the footer's bound", strings.Contains(string(l.List("t")[0].Stats), `"minValues":{"id":7`), true)

	l.commitFile("t", file, "k=2/a", "").WantProblem(400, "invalid_file", `column "k" has other values`)
	l.commitFile("t", file, "k=2/b", `, "partition": {"k": "1"}`).WantProblem(400, "invalid_file", "folder k=")
}

func TestBoundsThatAreLeftOutAreReportedOnce(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	const rows = `[{"id": 1, "f": float("nan")}]`
	l.put("t", l.file("a.parquet", rows), l.file("b.parquet", rows))
	weirtest.Equal(t, "notes", strings.Count(l.notes.String(), `column "f" holds NaN`), 1)

	counted := l.Metric("weir_unbounded_files_total")
	l.Patch("t", `{"verifyFiles": false}`)
	l.commitFile("t", l.file("c", `[{"id": 1, "f": 1.0}]`), "c", `, "stats": {"minValues": {"id": 1}, "maxValues": {"id": 1}}`).Want(200)
	weirtest.Eventually(t, "the file is counted", func() bool { return l.Metric("weir_unbounded_files_total") == counted+1 })
}
