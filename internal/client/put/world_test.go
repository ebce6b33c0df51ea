package put_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/put"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/weirtest"
	"github.com/weir/weir/storage/objects"
)

// world is a real server, one of its tables, and a local folder.
type world struct {
	t       *testing.T
	env     *weirtest.Env
	server  *weirtest.Replica
	conn    *api.Conn
	objects *objects.Store
	bucket  objectkey.Location
	table   string
	dir     string
	// Files are written with ids that count up from 0, so that a lost or doubled row shows in their sum.
	rowsPerFile int
	rows        int64
}

func TestMain(m *testing.M) { weirtest.MainOfWaiters(m) }

func newWorld(t *testing.T) *world {
	env := weirtest.New(t)
	replica := env.Start()
	return &world{
		t: t, env: env, server: replica, conn: replica.Conn, objects: env.Stores.Objects, bucket: objectkey.Location{Bucket: env.Config.Bucket},
		table: "events", dir: t.TempDir(), rowsPerFile: 50,
	}
}

type watchedDoer func(*http.Request)

func (watch watchedDoer) Do(req *http.Request) (*http.Response, error) {
	watch(req)
	req.Close = true
	return http.DefaultClient.Do(req)
}

// connect makes a client that shows each request to watch first.
func (w *world) connect(watch watchedDoer) *api.Conn {
	conn, err := api.Connect(w.server.URL, api.WithDoer(watch))
	weirtest.Must(w.t, err)
	return conn
}

func numbered(folder string, count int) (paths []string) {
	for i := range count {
		paths = append(paths, fmt.Sprintf("%s%02d.parquet", folder, i))
	}
	return paths
}

func (w *world) write(paths ...string) {
	for _, path := range paths {
		var data bytes.Buffer
		weirtest.Must(w.t, sample.Write(&data, w.rows, w.rowsPerFile))
		w.writeBytes(path, data.Bytes())
		w.rows += int64(w.rowsPerFile)
	}
}

func (w *world) writeBytes(path string, data []byte) {
	path = filepath.Join(w.dir, path)
	weirtest.Must(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	weirtest.Must(w.t, os.WriteFile(path, data, 0o600))
}

func (w *world) put(paths ...string) (put.Result, error) {
	options := put.Options{Client: w.conn, Table: w.table, Paths: paths}
	if w.env.Stack.EmbeddedS3 { // its refusals carry no ETag
		options.Objects = w.objects
	}
	return put.Run(w.t.Context(), options)
}

func (w *world) mustPut(paths ...string) put.Result {
	w.t.Helper()
	result, err := w.put(paths...)
	weirtest.Must(w.t, err)
	return result
}

func (w *world) describe() api.Table { return w.server.Table(w.table) }

func (w *world) files() []api.File { return w.server.List(w.table) }

func (w *world) locate(file api.File) objectkey.Location {
	location, err := objectkey.ParseLocation(w.describe().Location)
	weirtest.Must(w.t, err)
	return location.Join(file.Path)
}

func (w *world) sum(file api.File, column string) (rows, sum int64) {
	data, err := w.objects.Get(w.t.Context(), w.locate(file), file.Size)
	weirtest.Must(w.t, err)
	rows, sum, err = sample.Sum(data, column)
	weirtest.Must(w.t, err)
	return rows, sum
}

func (w *world) inspect(file api.File) (parquet.Info, error) {
	return read.Inspect(w.t.Context(), parquet.Input{Name: file.Path, Size: file.Size, Open: func(ctx context.Context) (parquet.Source, error) {
		return w.objects.Reader(ctx, w.locate(file)), nil
	}})
}

// checkRows wants each row that was written in the table once.
func (w *world) checkRows() {
	w.t.Helper()
	var rows, sum int64
	for _, file := range w.files() {
		fileRows, fileSum := w.sum(file, "id")
		rows, sum = rows+fileRows, sum+fileSum
		if fileRows != file.Rows || file.Stats == nil {
			w.t.Errorf("%+v has %d rows", file, fileRows)
		}
	}
	if rows != w.rows || sum != rows*(rows-1)/2 {
		w.t.Errorf("the table has %d rows whose ids add up to %d; %d were written", rows, sum, w.rows)
	}
}

// compactTo runs a compactor until the table has no more than the given number of files.
func (w *world) compactTo(files int64) {
	defer w.server.Compactor()()
	for now := w.describe(); now.Files > files; now = w.describe() {
		weirtest.Must(w.t, api.Check(w.conn.ReadLogWithResponse(w.t.Context(), w.table, &api.ReadLogParams{After: &now.Version})))
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
