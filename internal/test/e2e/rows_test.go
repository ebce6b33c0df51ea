package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	// Tests add files that do not exist beside the rows.
	rowColumns = `"verifyFiles": false, "schema": [{"name": "id", "type": "long"}, {"name": "k", "type": "long"}, {"name": "text", "type": "string"}]`
	rowTable   = `{` + rowColumns + `, "partitionBy": ["k"], "compaction": {"enabled": false}}`
	csv        = "Content-Type: text/csv; charset=utf-8"
)

func row(id int) string { return fmt.Sprintf(`{"id": %d, "k": %d}`+"\n", id, id%2) }

// largeRow is too large for the stream.
func largeRow(id int) string {
	return fmt.Sprintf(`{"id": %d, "k": 0, "text": %q}`, id, strings.Repeat("a", 1<<20))
}

func upTo(n int) (ids []int64) {
	for id := range n {
		ids = append(ids, int64(id))
	}
	return ids
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func zstded(text string) string {
	encoder, _ := zstd.NewWriter(nil)
	return string(encoder.EncodeAll([]byte(text), nil))
}

func TestRowsAnswerLikeACommit(t *testing.T) {
	_, weir := start(t, rowTable)
	body := row(0) + row(1)
	first := weir.Append("t", "id=a&source=s&from=0&to=2", body)
	equal(t, "rows and version", [2]int64{first.Rows, first.Version}, [2]int64{2, 1})
	equal(t, "a resend", weir.Append("t", "source=s&from=0&to=2", gzipped(body), "Idempotency-Key: a", "Content-Encoding: gzip"), first)
	equal(t, "its verdict", receipt(weir.Do("GET /tables/t/commits/a", "").Want(200)), first)
	weir.Do("POST /tables/t/rows?id=a", body).WantProblem(422, "id_reused")
	weir.Do("POST /tables/t/rows?source=s&from=0&to=2", row(9)).WantProblem(409, "offset_conflict")

	weir.Append("t", "delimiter=;", "ID;k\n2;0\n", csv)
	weir.Append("t", "", zstded(row(3)), "Content-Encoding: zstd")
	weir.Append("t", "", row(3))
	accepted := weir.Do("POST /tables/t/rows?wait=0", row(4)).Want(202)
	equal(t, "rows of the verdict", receipt(weir.Do("GET "+accepted.Header.Get("Location"), "").Want(200)).Rows, 1)
	equal(t, "ids", weir.IDs("t"), []int64{0, 1, 2, 3, 3, 4})
	equal(t, "rows counted", weir.Metric("weir_rows_total"), 6)
	equal(t, "files counted", weir.Metric("weir_row_files_total"), float64(weir.Table("t").Files))
}

func TestBadRowsAreRefusedWhole(t *testing.T) {
	_, weir := start(t, rowTable)
	weir.Create("opaque", "{}")
	post := func(query, body string, headers ...string) weirtest.Reply {
		return weir.Do("POST /tables/t/rows?"+query, body, headers...)
	}
	var spread strings.Builder
	for k := range 1001 {
		fmt.Fprintf(&spread, `{"k": %d}`, k)
	}
	bomb := row(0) + strings.Repeat(" ", 64<<20)
	post("", row(0)+`{"id": 1.5}`).WantProblem(400, "invalid_row", "row 2", `"id"`, "1.5")
	post("", largeRow(0)+`{"more": 1}`).WantProblem(400, "invalid_row", "row 2", `"more"`)
	post("", "id;x\tk\n1;1\t1\n", csv).WantProblem(400, "invalid_row", "delimiter=;")
	post("", "[]").WantProblem(400, "invalid_request", "no rows")
	post("source=s", row(0)).WantProblem(400, "invalid_request", "from")
	post("id=a+b", row(0)).Want(400)
	post("", row(0), "Content-Encoding: gzip").WantProblem(400, "invalid_request", "gzip")
	post("", row(0), "Content-Encoding: br").WantProblem(400, "invalid_request", "br")
	post("", spread.String()).WantProblem(413, "too_large", "1000 partitions")
	post("", bomb[:8<<20+1]).WantProblem(413, "too_large")
	post("", gzipped(bomb), "Content-Encoding: gzip").WantProblem(413, "too_large")
	post("", zstded(bomb), "Content-Encoding: zstd").WantProblem(413, "too_large")
	weir.Do("POST /tables/opaque/rows", row(0)).WantProblem(400, "invalid_request", "no schema")
	equal(t, "version and queue", [2]int64{weir.Table("t").Version, weir.Table("t").Queued}, [2]int64{})
	equal(t, "refusals counted", weir.Metric(`weir_row_refusals_total{code="invalid_row"}`), 3)

	weir.Append("t", "", gzipped(bomb[:64<<20]), "Content-Encoding: gzip")
	weir.Patch("t", `{"ingest": {"unknownFields": "ignore"}}`)
	weir.Append("t", "", `{"id": 1, "more": 1}`)
	equal(t, "ids", weir.IDs("t"), upTo(2))
}

func TestRowsSentTwiceThroughTwoReplicasLandOnce(t *testing.T) {
	env, first := start(t, rowTable)
	replicas := []*weirtest.Replica{first, env.Start(func(c *server.Config) { c.CommitURL = first.URL })}
	const requests = 60
	receipts := together(2*requests, func(i int) api.Receipt {
		body := row(i / 2)
		if i/2%20 == 0 {
			body = largeRow(i / 2)
		}
		return receipt(replicas[i%2].Do(fmt.Sprint("POST /tables/t/rows?id=r", i/2), body))
	})
	for i := 0; i < len(receipts); i += 2 {
		equal(t, "the twin's receipt", receipts[i+1], receipts[i])
	}
	equal(t, "ids", first.IDs("t"), upTo(requests))
	equal(t, "faults", verify(t, env, "t"), nil)
}

func TestOnlyTheWinnerOfAnOffsetIsInAFile(t *testing.T) {
	env, first := start(t, rowTable)
	replicas := []*weirtest.Replica{first, env.Start()}
	var winners []int64
	for round := range 4 {
		statuses := together(10, func(i int) int {
			return replicas[i%2].Do(fmt.Sprintf("POST /tables/t/rows?source=s&from=%d&to=%d", round, round+1), row(10*round+i)).Status
		})
		winners = append(winners, int64(10*round+slices.Index(statuses, 200)))
		slices.Sort(statuses)
		equal(t, "statuses", statuses, append([]int{200}, slices.Repeat([]int{409}, 9)...))
	}
	equal(t, "ids", first.IDs("t"), winners)
}

func TestCleanUpFindsTheFilesOfRowsThatWereNeverCommitted(t *testing.T) {
	env, weir := start(t, rowTable)
	weir.Append("t", "source=s&from=0&to=5", row(0))
	weir.Do("POST /tables/t/rows?source=s&from=0&to=1", largeRow(6)).WantProblem(409, "offset_conflict")
	weir.Do("POST /tables/t/row-files", row(8)).Want(200)
	weir.Append("t", "", largeRow(10))
	equal(t, "ids", weir.IDs("t"), []int64{0, 10})
	equal(t, "objects", len(objects(env, "t")), 4)
	weir.Patch("t", forgetful)
	awaitObjects(t, env, "t", weirtest.Paths(weir.List("t"))...)
	equal(t, "ids", weir.IDs("t"), []int64{0, 10})
}

func TestRowsAreThrottled(t *testing.T) {
	_, weir := start(t, `{`+rowColumns+`, "throttle": {"slowFiles": 20, "stopFiles": 40}}`)
	first, large := weir.Append("t", "id=a", row(0)), weir.Append("t", "id=b", largeRow(1))
	weir.List("t")
	weir.Add("t", "slow", 18)
	equal(t, "admission", weir.Table("t").Admission, "slow")
	statuses := together(100, func(i int) int { return weir.Do("POST /tables/t/rows?wait=25", row(i)).Status })
	equal(t, "statuses of those who share files", slices.Compact(statuses), []int{200})

	weir.Add("t", "stop", 20)
	weir.Do("POST /tables/t/rows?wait=0.1", row(2)).WantProblem(429, "throttled")
	weir.Do("POST /tables/t/rows?wait=0.1", largeRow(2)).WantProblem(429, "throttled")
	equal(t, "a resend", weir.Append("t", "id=a", row(0)), first)
	equal(t, "a large resend", weir.Append("t", "id=b", largeRow(1)), large)
}

func TestTransformsPartitionRowsCommitsJobsAndStages(t *testing.T) {
	const columns = `"verifyFiles": false, "schema": [{"name": "id", "type": "long"}, {"name": "ts", "type": "timestamp"}]`
	_, weir := start(t, `{`+columns+`, "partitionBy": ["day(ts)", "bucket(16, id)"], "compaction": {"minFiles": 2, "ratio": 1}}`)
	for range 2 {
		weir.Append("t", "", `{"id": 34, "ts": "2026-01-01T23:30:00-01:00"}`)
	}
	const folder = "ts_day=2026-01-02/id_bucket=3/"
	stop := weir.Compactor()
	weirtest.Eventually(t, "they are merged", func() bool { return weir.Table("t").Files == 1 })
	stop()
	equal(t, "the output's folder", strings.HasPrefix(weir.List("t")[0].Path, folder), true)
	equal(t, "ids", weir.IDs("t"), []int64{34, 34})

	const partition = `{"ts_day": "2026-01-02", "id_bucket": "03"}`
	weir.Do("PUT /tables/t/stages/s", `{"partitions": [`+partition+`]}`).Want(201)
	files := weirtest.As[api.FileList](weir.Do("POST /tables/t/row-files", `{"id": 34, "ts": "2026-01-02"}`).Want(200)).Files
	weir.Do("POST /tables/t/stages/s/changes", `{"removePartitions": [`+partition+`], "add": `+weirtest.JSON(files)+`}`).Want(200)
	weir.Do("POST /tables/t/stages/s/publish", "").Want(200)
	equal(t, "ids", weir.IDs("t"), []int64{34})

	weir.Do("POST /tables/t/commits", adding("", folder+"a")).Want(200)
	weir.Do("POST /tables/t/commits", adding("", "ts_day=2026-01/id_bucket=3/a")).WantProblem(400, "invalid_request", "day(ts)", "2026-01-31")
	weir.Do("POST /tables/t/commits", adding("", "ts_day=2026-01-01/id_bucket=16/a")).WantProblem(400, "invalid_request", "0 to 15")
	weir.Do("PATCH /tables/t", `{`+strings.Replace(columns, "]", `, {"name": "ts_day", "type": "date"}]`, 1)+`}`).WantProblem(400, "invalid_request", "ts_day")
	for entry, word := range map[string]string{"days(ts)": "day(c)", "hour(id)": "long", "day(at)": `"at" is not in schema`} {
		weir.Do("PUT /tables/bad", `{`+columns+`, "partitionBy": ["`+entry+`"]}`).WantProblem(400, "invalid_request", word)
	}
}

func TestTheRowWriterSendsEachEventOnce(t *testing.T) {
	_, weir := start(t, rowTable)
	type event struct {
		ID float64 `json:"id"`
	}
	var refused []string
	w := api.NewRowWriter[event](t.Context(), weir.Conn, "t", api.WriterOptions{
		MaxBytes: 1000, OnRefused: func(event json.RawMessage, _ error) { refused = append(refused, string(event)) },
	})
	weirtest.Must(t, w.Write(event{0.5}))
	weirtest.Must(t, errors.Join(together(300, func(i int) error { return w.Write(event{float64(i)}) })...))
	weirtest.Must(t, w.Close())
	equal(t, "ids", weir.IDs("t"), upTo(300))
	equal(t, "refused", refused, []string{`{"id":0.5}`})
	equal(t, "a late event", w.Write(event{}), api.ErrWriterClosed)

	strict := api.NewRowWriter[event](t.Context(), weir.Conn, "t", api.WriterOptions{})
	weirtest.Must(t, strict.Write(event{0.5}))
	unsent, _ := errors.AsType[*api.UnsentError](strict.Close())
	equal(t, "what was not sent", api.ErrorCode(unsent)+" "+string(unsent.Failed.Data), "invalid_row {\"id\":0.5}\n")
}

func TestRowsThatWouldLoseTheirIDOrTheirValuesAreRefused(t *testing.T) {
	_, weir := start(t, rowTable)
	for query, cause := range map[string]string{"id=50%": "cannot be read", "id=": "empty", "ID=a": `"ID"`} {
		weir.Do("POST /tables/t/rows?"+query, row(0)).WantProblem(400, "invalid_request", cause)
	}
	weir.Patch("t", `{"ingest": {"unknownFields": "ignore"}}`)
	weir.Do("POST /tables/t/rows", `{"rows": [`+row(0)+`]}`).WantProblem(400, "invalid_row", "none of")
	equal(t, "version", weir.Table("t").Version, 0)
}
