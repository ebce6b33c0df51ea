package put

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/table"
)

func TestBatchesStayWithinARequestsLimits(t *testing.T) {
	for statsBytes, want := range map[int]int{0: 2, 2000: 3} {
		files := make([]*file, 10_001)
		for i := range files {
			files[i] = &file{File: api.File{Path: fmt.Sprintf("%05d", i), Stats: fmt.Appendf(nil, `{"a":"%*s"}`, statsBytes, "")}}
		}
		batches := split(files, table.MaxItems, maxBatchBytes, encodedBytes)
		if len(batches) != want || !slices.Equal(slices.Concat(batches...), files) {
			t.Fatalf("with %d bytes of stats: got %d batches, want %d with all the files", statsBytes, len(batches), want)
		}
		commit := api.Commit{ID: strings.Repeat("i", 128)}
		for _, f := range batches[0] {
			commit.Add = append(commit.Add, f.File)
		}
		if body, _ := json.Marshal(commit); len(commit.Add) > table.MaxItems || len(body) > table.MaxBodyBytes {
			t.Errorf("a commit has %d files in %d bytes", len(commit.Add), len(body))
		}
	}
}
