package merge

import (
	"io"
	"testing"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/test/parquettest"
)

func wantAtWorstABadInput(t *testing.T, in parquet.Input, options Options) {
	t.Helper()
	_, inspectErr := read.Inspect(t.Context(), in)
	_, mergeErr := Files(t.Context(), []parquet.Input{in}, io.Discard, options)
	for _, err := range []error{inspectErr, mergeErr} {
		if err != nil && parquet.BadInputs(err) == nil {
			t.Errorf("%s: got %v, want a bad input", in.Name, err)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(parquettest.SampleFile(f, 1, 20))
	f.Fuzz(func(t *testing.T, data []byte) {
		wantAtWorstABadInput(t, parquettest.MemoryInput("fuzzed", data), Options{})
	})
}
