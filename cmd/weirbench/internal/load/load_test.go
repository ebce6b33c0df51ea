package load

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/api"
)

func TestCountsOnlyCommittedAndNeverRepeats(t *testing.T) {
	var (
		mu    sync.Mutex
		seen  = map[string]bool{}
		given = map[string]int64{}
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var list api.CommitList
		if err := json.NewDecoder(r.Body).Decode(&list); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		var reply api.ReceiptList
		for i, commit := range list.Commits {
			if seen[commit.ID] || seen[commit.Add[0].Path] {
				t.Errorf("%s repeats an id or a path", commit.ID)
			}
			seen[commit.ID], seen[commit.Add[0].Path] = true, true
			status := []string{"committed", "accepted", "rejected"}[i%3]
			given[status]++
			reply.Results = append(reply.Results, api.Receipt{Status: status})
		}
		body, _ := json.Marshal(reply)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		fmt.Fprintf(w, "%s", body)
	}))
	defer server.Close()

	plan := Plan{Tables: []string{"events"}, Clients: 3, PerRequest: 12, Span: 100 * time.Millisecond}
	for range 2 {
		clear(given)
		result, err := Run(t.Context(), server.Listener.Addr().String(), plan)
		if err != nil {
			t.Fatal(err)
		}
		mu.Lock()
		if result.Committed != given["committed"] || result.Failed != given["accepted"]+given["rejected"] {
			t.Errorf("counted %d committed and %d failed, but the server gave %v", result.Committed, result.Failed, given)
		}
		mu.Unlock()
	}
}

func TestQuantile(t *testing.T) {
	for q, want := range map[float64]float64{0: 1, 0.5: 2.5, 1: 4} {
		if got := Quantile([]float64{4, 1, 3, 2}, q); got != want {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
}
