package s3

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const events, sampleRows = "events", 100

func TestMain(m *testing.M) { proctest.Main(m) }

func passAll(http.ResponseWriter, *http.Request) bool { return false }

// world is a server with one table.
type world struct {
	*weirtest.Client
	t        *testing.T
	env      *weirtest.Env
	server   *proctest.Process
	location objectkey.Location
	// direct reaches the object store itself.
	direct server.StoreConfig
}

// newWorld sends the server's requests to the object store, and those to its upload URLs, through front.
func newWorld(t *testing.T, settings string, front weirtest.Intercept) *world {
	env := weirtest.NewUnmigrated(t).OpenObjects()
	w := &world{t: t, env: env, direct: env.Config.StoreConfig}
	env.Config.StoreConfig = w.through(front)
	w.server, w.Client = proctest.UnderTest().Serve(env, "server")
	var err error
	w.location, err = objectkey.ParseLocation(w.Create(events, settings).Location)
	weirtest.Must(t, err)
	return w
}

func (w *world) through(front weirtest.Intercept) server.StoreConfig {
	stores := w.direct
	stores.S3.Endpoint = w.env.FrontS3(front)
	return stores
}

func (w *world) compactor(stores server.StoreConfig) *proctest.Process {
	return proctest.Run(w.t, "compactor", proctest.UnderTest().CompactorCommand(w.t, stores, w.URL))
}

func writeSample(w io.Writer) error { return sample.Write(w, 0, sampleRows) }

// store puts copies of one file in the table's location, as in/0.parquet and so on.
func (w *world) store(copies int, rows int64, write func(io.Writer) error) (files []api.File) {
	var data bytes.Buffer
	weirtest.Must(w.t, write(&data))
	for n := range copies {
		file := api.File{Path: fmt.Sprintf("in/%d.parquet", n), Size: int64(data.Len()), Rows: rows}
		w.env.Put(w.location.Join(file.Path), data.Bytes())
		files = append(files, file)
	}
	return files
}

// awaitMerge waits until the table has so many files. It ends the test if a job is parked instead.
func (w *world) awaitMerge(files int64) {
	w.t.Helper()
	weirtest.Eventually(w.t, "the merge", func() bool {
		if parked := w.Jobs(events, "parked"); len(parked) > 0 {
			w.t.Fatalf("a job is parked after %+v", parked[0].Attempts)
		}
		return w.Table(events).Files == files
	})
}

func (w *world) quarantined() (paths []string) {
	page, err := api.Value(w.Conn.ListQuarantineWithResponse(w.t.Context(), events, nil))
	weirtest.Must(w.t, err)
	for _, file := range page.Files {
		paths = append(paths, file.Path)
	}
	return paths
}
