package compactor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/compactor"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/test/weirtest"
	"github.com/weir/weir/storage/objects"
)

const (
	tableName   = "events"
	rowsPerFile = 100
)

// world is a real server with one table, and a compactor whose traffic a test can watch and hold up.
type world struct {
	t        *testing.T
	env      *weirtest.Env
	server   *weirtest.Replica
	conn     *api.Conn
	location objectkey.Location
	seen     int64 // the last version that awaitOutput has read

	// beforeCall sees each of the compactor's requests to the server.
	beforeCall func(*http.Request)
	// intercept sees each of its requests to the object store.
	intercept weirtest.Intercept
}

func TestMain(m *testing.M) { weirtest.MainOfWaiters(m) }

func newWorld(t *testing.T, settings string) *world {
	env := weirtest.New(t)
	replica := env.Start()
	w := &world{t: t, env: env, server: replica, conn: replica.Conn}
	w.createTable(settings)
	return w
}

// createTable gives the table a partition column, and a column that no file has.
func (w *world) createTable(settings string) {
	columns, err := json.Marshal(append(sample.Schema(),
		schema.Field{Name: "k", Type: schema.Named("long")}, schema.Field{Name: "later", Type: schema.Named("string")}))
	weirtest.Must(w.t, err)
	body := fmt.Sprintf(`{"verifyFiles": false, "schema": %s, "partitionBy": ["k"], %s}`, columns, settings)
	w.location, err = objectkey.ParseLocation(w.server.Create(tableName, body).Location)
	weirtest.Must(w.t, err)
}

// Do makes the world the compactor's HTTP client.
func (w *world) Do(req *http.Request) (*http.Response, error) {
	if w.beforeCall != nil {
		w.beforeCall(req)
	}
	req.Close = true
	return http.DefaultClient.Do(req)
}

// start runs a compactor until stop is called or the test ends.
func (w *world) start() (stop func()) {
	conn, err := api.Connect(w.server.URL, api.WithDoer(w))
	weirtest.Must(w.t, err)
	options := compactor.Options{
		Client: conn, Objects: w.interceptedStore(), TempDir: w.t.TempDir(), Log: w.env.Config.Log,
	}
	return w.env.Background(func(ctx context.Context) error { return compactor.Run(ctx, options) })
}

func (w *world) interceptedStore() *objects.Store {
	config := w.env.Config.S3
	config.Endpoint = w.env.FrontS3(func(reply http.ResponseWriter, req *http.Request) bool {
		return w.intercept != nil && w.intercept(reply, req)
	})
	store, err := objects.Open(config)
	weirtest.Must(w.t, err)
	w.t.Cleanup(store.Close)
	return store
}

// heldUpload is an upload that waits until release is closed, or the compactor abandons it.
type heldUpload struct{ reached, release, abandoned chan struct{} }

// holdUpload holds the compactor's first upload.
func (w *world) holdUpload() heldUpload {
	held := heldUpload{make(chan struct{}), make(chan struct{}), make(chan struct{})}
	var uploads atomic.Int64
	w.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
		if req.Method != http.MethodPut || uploads.Add(1) > 1 {
			return false
		}
		body, _ := io.ReadAll(req.Body) // only then does the server notice a client that leaves
		req.Body = io.NopCloser(bytes.NewReader(body))
		close(held.reached)
		select {
		case <-held.release:
			return false
		case <-req.Context().Done():
			close(held.abandoned)
			return true
		}
	}
	return held
}

// sampleFile makes the nth of a series of files whose ids count up from 0.
func (w *world) sampleFile(n int64) []byte {
	var data bytes.Buffer
	weirtest.Must(w.t, sample.Write(&data, n*rowsPerFile, rowsPerFile))
	return data.Bytes()
}

func (w *world) store(path string, data []byte, rows int64) api.File {
	w.env.Put(w.location.Join(path), data)
	return api.File{Path: path, Size: int64(len(data)), Rows: rows}
}

func (w *world) storeSamples(numbers ...int64) (files []api.File) {
	for _, n := range numbers {
		files = append(files, w.store(fmt.Sprintf("k=1/%d.parquet", n), w.sampleFile(n), rowsPerFile))
	}
	return files
}

func (w *world) commit(files ...api.File) { w.server.Commit(tableName, api.Commit{Add: files}) }

// awaitOutput follows the log to the next job's result.
func (w *world) awaitOutput() api.File {
	ctx, cancel := context.WithTimeout(w.t.Context(), 3*time.Minute)
	defer cancel()
	for {
		page, err := api.Value(w.conn.ReadLogWithResponse(ctx, tableName, &api.ReadLogParams{After: &w.seen}))
		weirtest.Must(w.t, err)
		for _, entry := range page.Entries {
			w.seen = entry.Version
			for _, commit := range entry.Commits {
				if commit.Job != nil {
					return commit.Added[0]
				}
			}
		}
	}
}

// job returns the table's newest job.
func (w *world) job() api.Job { return w.server.Jobs(tableName, "")[0] }

func (w *world) read(stored api.File) []byte { return w.env.Get(w.location.Join(stored.Path)) }

// ids reads the first column of a small file.
func (w *world) ids(stored api.File) []int64 {
	reader, err := file.NewParquetReader(bytes.NewReader(w.read(stored)))
	weirtest.Must(w.t, err)
	column, err := reader.RowGroup(0).Column(0)
	weirtest.Must(w.t, err)
	ids := make([]int64, stored.Rows)
	_, count, err := column.(*file.Int64ColumnChunkReader).ReadBatch(stored.Rows, ids, make([]int16, stored.Rows), nil)
	weirtest.Must(w.t, err)
	return ids[:count]
}
