package trinotest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// page is one of the replies to a statement.
type page struct {
	NextURI string             `json:"nextUri"`
	Data    [][]jsontext.Value `json:"data"`
	Error   *struct {
		Message string `json:"message"`
	} `json:"error"`
}

// Query returns a statement's rows as JSON, such as [[1,"a"],[2,null]], and ends the test if it fails.
func (s *Server) Query(t testing.TB, sql string) string {
	t.Helper()
	rows, err := s.TryQuery(t.Context(), sql)
	if err != nil {
		t.Fatalf("%.300s: %v", sql, err)
	}
	return rows
}

// TryQuery is Query for a statement that may fail.
func (s *Server) TryQuery(ctx context.Context, sql string) (string, error) {
	// For some seconds after its start, Trino may find no node for a partitioned write, which then fails before it has begun.
	for start := time.Now(); ; time.Sleep(time.Second) {
		rows, err := s.run(ctx, sql)
		if err == nil || !strings.Contains(err.Error(), "Invalid bucketCount: 0") || time.Since(start) > time.Minute {
			return rows, err
		}
	}
}

func (s *Server) run(ctx context.Context, sql string) (string, error) {
	var rows [][]jsontext.Value
	next, err := fetch(ctx, http.MethodPost, s.URL()+"/v1/statement", sql)
	for ; err == nil; next, err = fetch(ctx, http.MethodGet, next.NextURI, "") {
		rows = append(rows, next.Data...)
		if next.NextURI == "" {
			text, err := json.Marshal(rows)
			return string(text), err
		}
	}
	return "", err
}

func fetch(ctx context.Context, method, url, body string) (p page, err error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return p, err
	}
	req.Header.Set("X-Trino-User", "test")
	req.Header.Set("X-Trino-Time-Zone", "UTC")
	req.Header.Set("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME")
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return p, err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return p, fmt.Errorf("got %s", reply.Status)
	}
	err = json.UnmarshalRead(reply.Body, &p)
	if p.Error != nil {
		return p, errors.New(p.Error.Message)
	}
	return p, err
}
