package compactor

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/api"
)

func TestProgressGrowsOnlyWhileSomethingMoves(t *testing.T) {
	var m meter
	reader := meteredReader{bytes.NewReader([]byte("data")), &m}
	read := func() { _, _ = reader.ReadAt(make([]byte, 1), 0) }
	for i, step := range []struct {
		do   func()
		want int64
	}{
		{func() {}, 0},
		{read, 1},
		{func() { read(); m.rows.Store(500) }, 500},
		{func() {}, 500},
		{read, 501},
		{read, 502},
	} {
		step.do()
		if got := m.report(); got != step.want {
			t.Fatalf("step %d: got %d, want %d", i, got, step.want)
		}
	}
}

func runAgainst(ctx context.Context, t *testing.T, handler http.HandlerFunc) error {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	conn, err := api.Connect(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	return Run(ctx, Options{Client: conn, Concurrency: 2, TempDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
}

func TestARefusedTokenEndsTheRun(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		err := runAgainst(t.Context(), t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		if err == nil || !strings.Contains(err.Error(), "compactor role") {
			t.Errorf("%d: got %v", status, err)
		}
	}
}

// Without an object store, every job panics at its first read.
func TestAPanicFailsOnlyItsJob(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var panics atomic.Int64
	err := runAgainst(ctx, t, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		job := api.Job{ID: "j", LeaseSeconds: 30, Location: "s3://weir/t/", Inputs: []api.File{{Path: "a", Size: 100}}}
		_ = json.NewEncoder(w).Encode(api.JobPage{Jobs: []api.Job{job}})
		if body, _ := io.ReadAll(req.Body); bytes.Contains(body, []byte("nil pointer")) && panics.Add(1) == 5 {
			stop()
		}
	})
	if err != nil {
		t.Error(err)
	}
}
