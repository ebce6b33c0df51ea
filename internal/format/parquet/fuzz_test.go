package parquet

import (
	"io"
	"testing"
)

func wantAtWorstABadInput(t *testing.T, in Input, options MergeOptions) {
	t.Helper()
	_, inspectErr := Inspect(t.Context(), in)
	_, mergeErr := Merge(t.Context(), []Input{in}, io.Discard, options)
	for _, err := range []error{inspectErr, mergeErr} {
		if err != nil && BadInputs(err) == nil {
			t.Errorf("%s: got %v, want a bad input", in.Name, err)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(sampleFile(f, 1, 20))
	f.Fuzz(func(t *testing.T, data []byte) { wantAtWorstABadInput(t, memoryInput("fuzzed", data), MergeOptions{}) })
}
