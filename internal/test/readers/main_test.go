package readers

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/client/put"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed testdata/files.py
var script string

func TestMain(m *testing.M) { weirtest.Main(m) }

// lake is a server whose tables are compacted only when a test asks.
type lake struct {
	*weirtest.Replica
	t     *testing.T
	env   *weirtest.Env
	notes strings.Builder
}

func newLake(t *testing.T) *lake {
	weirtest.Tool(t, "readers", "python")
	env := weirtest.New(t)
	return &lake{Replica: env.Start(weirtest.Brisk), t: t, env: env}
}

// call runs a function of testdata/files.py.
func (l *lake) call(function string, args ...string) {
	l.t.Helper()
	deltatest.Call[jsontext.Value](l.env, script, function, args...)
}

// write returns a new folder that a function of testdata/files.py has filled.
func (l *lake) write(function string, args ...string) string {
	l.t.Helper()
	folder := l.t.TempDir()
	l.call(function, append([]string{folder}, args...)...)
	return folder
}

func (l *lake) options(name string, paths ...string) put.Options {
	return put.Options{Client: l.Conn, Objects: l.env.Stores.Objects, Table: name, Paths: paths, Messages: &l.notes}
}

func (l *lake) put(name string, paths ...string) put.Result {
	l.t.Helper()
	result, err := put.Run(l.t.Context(), l.options(name, paths...))
	weirtest.Must(l.t, err)
	return result
}

// wantRefusal wants a run to fail with these words, and to change nothing.
func (l *lake) wantRefusal(options put.Options, words ...string) {
	l.t.Helper()
	result, err := put.Run(l.t.Context(), options)
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			l.t.Fatalf("%s: got the error %v, want one with %q", options.Paths, err, word)
		}
	}
	weirtest.Equal(l.t, "what was done", result, put.Result{})
}

// wantRows wants a Python list of dicts from delta-rs and Polars, also through a filter on each value.
func (l *lake) wantRows(name, rows string) {
	l.t.Helper()
	deltatest.Await(l.env, name)
	l.call("want_rows", deltatest.URL(l.env, name), rows)
}

// compact merges each partition, and waits until that is published.
func (l *lake) compact(name string, files int64) {
	l.t.Helper()
	defer l.Compactor()()
	l.CompactTo(name, files)
	deltatest.Await(l.env, name)
}

// trim cuts the retention, and waits until readers have only a checkpoint to start from.
func (l *lake) trim(names ...string) {
	l.t.Helper()
	for _, name := range names {
		l.Patch(name, `{"retention": {"removedFileSeconds": 1}}`)
	}
	for _, name := range names {
		deltatest.AwaitTrimmed(l.env, name)
	}
}
