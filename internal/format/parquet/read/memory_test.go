package read

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/test/parquettest"
)

func TestFilesThatClaimTooMuchAreBadInputs(t *testing.T) {
	for words, data := range map[string][]byte{
		"160 MiB":           sample.ExpandingPage(1 << 30),
		"decompress":        sample.ExpandingPage(16),
		"blocks":            sample.HugeDeltaBlock(),
		"32 MiB":            sample.ManyChunks(12 << 20),
		"full names":        sample.LongPaths(100, 100_000),
		"20000 fields":      sample.ManyChildren(),
		"nested too deeply": sample.DeepSchema(1000),
	} {
		_, err := InspectRows(t.Context(), parquettest.MemoryInput("f", data))
		if parquet.BadInputs(err) == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a bad input with %q", err, words)
		}
	}
}

func TestOnlyLargeFilesWaitForMemory(t *testing.T) {
	var others [3]parquet.Reservation
	for i := range others {
		parquettest.Must(t, others[i].Cover(t.Context(), parquet.FreeBytes+parquet.SharedBytes/2))
		defer others[i].Release()
	}
	_, err := Inspect(t.Context(), parquettest.MemoryInput("small", parquettest.SampleFile(t, 0, 100)))
	parquettest.Must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Inspect(ctx, parquettest.MemoryInput("large", sample.ManyChunks(100_000)))
	if !errors.Is(err, context.Canceled) || parquet.BadInputs(err) != nil {
		t.Errorf("a wait that is cut off gives %v", err)
	}
}
