package s3

import (
	"bytes"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func isPresigned(req *http.Request) bool { return req.URL.Query().Has("X-Amz-Signature") }

// put runs weir put on a small file called a.parquet, and returns what it printed.
func (w *world) put(withKeys bool) (string, error) {
	var data bytes.Buffer
	weirtest.Must(w.t, writeSample(&data))
	command := proctest.UnderTest().Command(w.t, w.direct, "put", events, proctest.WriteFile(w.t, "a.parquet", data.String()), "--url", w.URL)
	cmd := exec.CommandContext(w.t.Context(), command.Path, command.Args...)
	cmd.Env = []string{}
	if withKeys {
		cmd.Env = command.Env
	}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (w *world) mustPut(withKeys bool) {
	w.t.Helper()
	if output, err := w.put(withKeys); err != nil {
		w.t.Fatal(output)
	}
	file := w.List(events)[0]
	stored, err := w.env.Stores.Objects.Stat(w.t.Context(), w.location.Join(file.Path))
	weirtest.Must(w.t, err)
	weirtest.Equal(w.t, "the object's size", stored.Size, file.Size)
}

func TestPutAsksForANewURLWhenOneHasExpired(t *testing.T) {
	t.Parallel()
	for code, status := range map[string]int{"AccessDenied": http.StatusForbidden, "ExpiredToken": http.StatusBadRequest} {
		t.Run(code, func(t *testing.T) {
			var first atomic.Pointer[string]
			w := newWorld(t, `{}`, func(reply http.ResponseWriter, req *http.Request) bool {
				if !isPresigned(req) {
					return false
				}
				first.CompareAndSwap(nil, &req.URL.RawQuery)
				return *first.Load() == req.URL.RawQuery && weirtest.RefuseS3(reply, status, code, "Request has expired")
			})
			w.mustPut(false)
		})
	}
}

func TestPutRetriesARequestTimeout(t *testing.T) {
	t.Parallel()
	var tries atomic.Int64
	w := newWorld(t, `{}`, func(reply http.ResponseWriter, req *http.Request) bool {
		return isPresigned(req) && tries.Add(1) == 1 && weirtest.RefuseS3(reply, http.StatusBadRequest, "RequestTimeout", "The socket was idle")
	})
	w.mustPut(false)
}

func TestPutUsesItsOwnKeysForAFileTooLargeForAURL(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`, func(reply http.ResponseWriter, req *http.Request) bool {
		return isPresigned(req) && weirtest.RefuseS3(reply, http.StatusBadRequest, "EntityTooLarge", "Your upload exceeds the maximum size")
	})
	if output, err := w.put(false); err == nil || !strings.Contains(output, "give --s3-endpoint") {
		t.Errorf("without keys: %v: %s", err, output)
	}
	at := w.location.Join("a.parquet")
	w.env.Put(at, []byte("another's"))
	if output, err := w.put(true); err == nil || !strings.Contains(output, "different content") {
		t.Errorf("over another object: %v: %s", err, output)
	}
	weirtest.Must(t, w.env.Stores.Objects.Delete(t.Context(), at.Bucket, []string{at.Key}))
	w.mustPut(true)
}

func TestAStoreThatIgnoresIfNoneMatchIsWarnedOfOnceItAnswers(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	w := newWorld(t, `{}`, func(reply http.ResponseWriter, req *http.Request) bool {
		if !up.Load() {
			return weirtest.RefuseS3(reply, http.StatusServiceUnavailable, "ServiceUnavailable", "Down")
		}
		return req.Header.Get("If-None-Match") != "" // with a 200
	})
	up.Store(true)
	weirtest.Eventually(t, "the warning", func() bool { return len(w.server.Logged("does not honour If-None-Match")) == 1 })
}

func TestMinIOIsFoundToHonourIfNoneMatch(t *testing.T) {
	t.Parallel()
	w := newMinIOWorld(t, `{}`)
	for _, when := range []string{"at first", "again"} {
		refuses, err := w.env.Stores.Objects.RefusesOverwrites(t.Context(), w.location.Join("probe"))
		weirtest.Must(t, err)
		weirtest.Equal(t, when, refuses, true)
	}
}
