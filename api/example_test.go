package api_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/weir/weir/api"
)

func ExampleConn_CommitAndWait() {
	server := exampleServer()
	defer server.Close()

	conn, err := api.Connect(server.URL, api.WithToken("a-writer-token"))
	if err != nil {
		panic(err)
	}
	receipt, err := conn.CommitAndWait(context.Background(), "events", api.Commit{
		ID:  "writer1-42",
		Add: []api.File{{Path: "day=2001-01-01/a.parquet", Size: 5120, Rows: 250}},
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(receipt.ID, receipt.Status, "in version", receipt.Version)
	// Output: writer1-42 committed in version 7
}

func ExampleConn_Files() {
	server := exampleServer()
	defer server.Close()

	conn, err := api.Connect(server.URL)
	if err != nil {
		panic(err)
	}
	for file, err := range conn.Files(context.Background(), "events", nil) {
		if err != nil {
			panic(err)
		}
		fmt.Println(file.Path, file.Rows)
	}
	// Output: day=2001-01-01/a.parquet 250
}

func ExampleValue() {
	server := exampleServer()
	defer server.Close()

	conn, err := api.Connect(server.URL, api.WithPatience(3*time.Second))
	if err != nil {
		panic(err)
	}
	table, err := api.Value(conn.GetTableWithResponse(context.Background(), "clicks"))
	switch {
	case api.ErrorCode(err) == "table_not_found":
		fmt.Println(err)
	case err != nil:
		panic(err)
	default:
		fmt.Println(table.Rows, "rows")
	}
	// Output: there is no table "clicks" (table_not_found)
}

// exampleServer stands in for `weir dev`.
func exampleServer() *httptest.Server {
	mux := http.NewServeMux()
	answer := func(route string, status int, body string) {
		mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	answer("POST /tables/events/commits", 200, `{"table": "events", "id": "writer1-42", "status": "committed", "version": 7}`)
	answer("GET /tables/events/files", 200, `{"version": 7, "files": [{"path": "day=2001-01-01/a.parquet", "size": 5120, "rows": 250}]}`)
	answer("GET /tables/clicks", 404, `{"status": 404, "code": "table_not_found", "detail": "there is no table \"clicks\""}`)
	return httptest.NewServer(mux)
}
