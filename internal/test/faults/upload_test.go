package faults

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/support/loop"
)

// upload writes a new file, one time in three through a presigned URL.
func (w *writer) upload(ctx context.Context, day string) []api.File {
	rows := 1 + w.dice.Int64N(20)
	first := w.ledger.lastRow.Add(rows) - rows + 1
	data := parquetFile(w.env.T, first, rows)
	presigned := w.dice.IntN(3) == 0
	put := w.putDirectly
	if presigned {
		put = w.putPresigned
	}
	for {
		// Each try has its own path, since a PUT that was given up may land after clean-up has deleted the file.
		path := fmt.Sprintf("day=%s/%s.parquet", day, w.nextName())
		if put(ctx, path, data) == nil || !loop.Sleep(ctx, resendPause) {
			w.ledger.uploaded(path, upload{content{rows: rows, idSum: rows*first + rows*(rows-1)/2}, presigned})
			return []api.File{{Path: path, Size: int64(len(data)), Rows: rows}}
		}
	}
}

func (w *writer) putDirectly(ctx context.Context, path string, data []byte) error {
	return w.env.Stores.Objects.Put(ctx, w.location.Join(path), data)
}

func (w *writer) putPresigned(ctx context.Context, path string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := api.Value(w.conn.CreateUploadsWithResponse(ctx, w.table, api.UploadRequest{Paths: []string{path}}))
	if err != nil {
		w.expect("asking for the URL of "+path, err, unknown)
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, list.Uploads[0].URL, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Close = true
	for name, value := range list.Uploads[0].Headers {
		request.Header.Set(name, value)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the object store answered %s", reply.Status)
	}
	return nil
}

func parquetFile(t testing.TB, firstID, rows int64) []byte {
	var data bytes.Buffer
	if err := sample.Write(&data, firstID, int(rows)); err != nil {
		t.Error(err)
	}
	return data.Bytes()
}
