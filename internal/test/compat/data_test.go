package compat

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	// sampleColumns are the settings that a table of sample files needs.
	sampleColumns = `"partitionBy": ["day"], "schema": [
		{"name": "id", "type": "long"}, {"name": "time", "type": "timestamp"}, {"name": "user_id", "type": "integer"},
		{"name": "action", "type": "string"}, {"name": "page", "type": "string"}, {"name": "amount", "type": "double"},
		{"name": "day", "type": "string"}]`
	rowsPerFile = 10
)

// sampleFile makes the Parquet file with a given number. No two files share a row's id.
func sampleFile(number int64) ([]byte, error) {
	var data bytes.Buffer
	err := sample.Write(&data, number*rowsPerFile, rowsPerFile)
	return data.Bytes(), err
}

func samplePath(day string, number int64) string {
	return fmt.Sprintf("day=%s/%d.parquet", day, number)
}

// uploadSample stores a sample file through a presigned URL. It is safe in any goroutine.
func uploadSample(ctx context.Context, conn *api.Conn, table, day string, number int64) (api.File, error) {
	data, err := sampleFile(number)
	if err != nil {
		return api.File{}, err
	}
	path := samplePath(day, number)
	list, err := api.Value(conn.CreateUploadsWithResponse(ctx, table, api.UploadRequest{Paths: []string{path}}))
	if err != nil {
		return api.File{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, list.Uploads[0].URL, bytes.NewReader(data))
	if err != nil {
		return api.File{}, err
	}
	for name, value := range list.Uploads[0].Headers {
		request.Header.Set(name, value)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return api.File{}, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return api.File{}, fmt.Errorf("upload %s: %s", path, reply.Status)
	}
	return api.File{Path: path, Size: int64(len(data)), Rows: rowsPerFile}, nil
}

// commitSample adds a sample file to the partition day=1, in place of the files with the other numbers.
func (r replica) commitSample(table string, number int64, replaced ...int64) {
	t := r.env.T
	t.Helper()
	file, err := uploadSample(t.Context(), r.Conn, table, "1", number)
	weirtest.Must(t, err)
	commit := api.Commit{Add: []api.File{file}}
	for _, other := range replaced {
		commit.Remove = append(commit.Remove, samplePath("1", other))
	}
	r.Commit(table, commit)
}

// wantDeltaRows has delta-rs read a table, which must hold the rows of exactly these sample files.
func (r replica) wantDeltaRows(table string, numbers ...int64) {
	t := r.env.T
	t.Helper()
	var sum int64
	for _, number := range numbers {
		for row := range int64(rowsPerFile) {
			sum += number*rowsPerFile + row
		}
	}
	// deltatest.Read would need the database migrated.
	query := weirtest.JSON(deltatest.Query{Engine: deltatest.DeltaRS, Sum: "id"})
	totals := deltatest.Call[deltatest.Totals](r.env, "", "read", r.Table(table).Location, query)
	weirtest.Equal(t, "rows that delta-rs reads", totals.Rows, int64(len(numbers))*rowsPerFile)
	weirtest.Equal(t, "the sum of their ids", totals.Sum, sum)
}

// wantSound runs this checkout's weir verify.
func (r replica) wantSound(table string) {
	r.env.T.Helper()
	weirtest.WantWords(r.env.T, proctest.Current.Output(r.env, "verify", table), table+" is sound")
}
