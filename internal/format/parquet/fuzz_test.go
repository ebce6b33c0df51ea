package parquet

import (
	"io"
	"testing"
)

func FuzzFile(f *testing.F) {
	f.Add(sampleFile(f, 1, 20))
	f.Fuzz(func(t *testing.T, data []byte) {
		in := memoryInput("fuzzed", data)
		_, inspectErr := Inspect(t.Context(), in)
		_, mergeErr := Merge(t.Context(), []Input{in}, io.Discard, MergeOptions{})
		for _, err := range []error{inspectErr, mergeErr} {
			if err != nil && BadInputs(err) == nil {
				t.Errorf("got %v, want a bad input", err)
			}
		}
	})
}
