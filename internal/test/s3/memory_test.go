package s3

import (
	"fmt"
	"io"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/sample"
)

func TestAMergeTakesBoundedMemory(t *testing.T) {
	const limitBytes = 512_000_000
	for _, c := range []struct {
		name, sortBy string
		files        int
		rows         int64
		write        func(io.Writer) error
	}{
		{"long strings", `[]`, 10, 130, func(w io.Writer) error { return sample.WriteLongStrings(w, 0, 130) }},
		{"long strings after short ones, sorted", `["id"]`, 2, 3300, func(w io.Writer) error { return sample.WriteLongStrings(w, 3000, 300) }},
		{"long lists", `[]`, 2, 130, func(w io.Writer) error { return sample.WriteLongLists(w, 130, 100_000) }},
		{"2,000 columns", `[]`, 10, 1000, func(w io.Writer) error { return sample.WriteWide(w, 1000, 2000) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, fmt.Sprintf(`{"sortBy": %s, "compaction": {"ratio": 1, "minFiles": %d, "targetBytes": 1000000000}}`, c.sortBy, c.files), passAll)
			w.Commit(events, api.Commit{Add: w.store(c.files, c.rows, c.write)})
			compactor := w.compactor(w.direct)
			w.awaitMerge(1)
			peak := compactor.PeakBytes()
			t.Logf("the compactor peaked at %d MB", peak/1e6)
			if peak > limitBytes {
				t.Errorf("that is over %d MB", limitBytes/1_000_000)
			}
		})
	}
}
