package s3

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/test/weirtest"
)

// oneJob has the settings by which so many files make one job.
func oneJob(files int, sortBy, more string) string {
	return fmt.Sprintf(`{"sortBy": %s, "compaction": {"ratio": 1, "minFiles": %d, "targetBytes": 1000000000}%s}`, sortBy, files, more)
}

// awaitCapped runs a compactor under the cap until the test is done or has failed.
func (w *world) awaitCapped(what string, done func() bool) {
	w.t.Helper()
	w.compactor(w.direct).CapMemory()
	weirtest.Eventually(w.t, what, func() bool {
		if parked := w.Jobs(events, "parked"); len(parked) > 0 {
			w.t.Fatalf("a job is parked after %+v", parked[0].Attempts)
		}
		return w.t.Failed() || done()
	})
}

func (w *world) awaitCappedMerge() {
	w.t.Helper()
	w.awaitCapped("the merge", func() bool { return w.Table(events).Files == 1 || len(w.quarantined()) > 0 })
	weirtest.Equal(w.t, "quarantined", w.quarantined(), nil)
}

func TestAMergeTakesBoundedMemory(t *testing.T) {
	for _, c := range []struct {
		name, sortBy string
		files        int
		rows         int64
		write        func(io.Writer) error
	}{
		{"long strings", `[]`, 10, 130, func(w io.Writer) error { return sample.WriteLongStrings(w, 0, 130) }},
		{"long strings after short ones, sorted", `["id"]`, 2, 3300, func(w io.Writer) error { return sample.WriteLongStrings(w, 3000, 300) }},
		{"the longest strings in the largest pages", `[]`, 2, 8, func(w io.Writer) error { return sample.WriteStrings(w, 8, 1, 15<<20) }},
		{"the same, sorted by them", `["text"]`, 2, 8, func(w io.Writer) error { return sample.WriteStrings(w, 8, 1, 15<<20) }},
		{"long lists", `[]`, 2, 130, func(w io.Writer) error { return sample.WriteLongLists(w, 130, 100_000) }},
		{"the most columns", `[]`, 3, 1000, func(w io.Writer) error { return sample.WriteWide(w, 1000, 2500) }},
		{"the most columns, sorted", `["id"]`, 3, 1000, func(w io.Writer) error { return sample.WriteWide(w, 1000, 2500) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, oneJob(c.files, c.sortBy, ""), passAll)
			w.Commit(events, api.Commit{Add: w.store(c.files, c.rows, c.write)})
			w.awaitCappedMerge()
		})
	}
}

func TestTheLargestRowsThatAreTakenCanBeMerged(t *testing.T) {
	const files = 8
	random := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	text := strings.Repeat(base64.StdEncoding.EncodeToString(random), 4)[1000:]
	encoder, _ := zstd.NewWriter(nil)
	var columns []string
	for i := range files {
		columns = append(columns, fmt.Sprintf(`{"name": "s%d", "type": "string"}`, i))
	}
	for _, sortBy := range []string{`[]`, `["s0", "s1"]`} {
		t.Run("sorted by "+sortBy, func(t *testing.T) {
			w := newWorld(t, oneJob(files, sortBy, `, "schema": [`+strings.Join(columns, ",")+`]`), passAll)
			w.Patch(events, `{"compaction": {"codec": "snappy"}}`)
			for i := range files {
				row := fmt.Appendf(nil, `{"s%d": "%s"}`, i, text)
				w.Append(events, "", string(encoder.EncodeAll(row, nil)), "Content-Encoding: zstd")
			}
			w.awaitCappedMerge()
		})
	}
}

func TestAnInputThatCannotBeMergedInBoundedMemoryIsQuarantined(t *testing.T) {
	crafted := func(data []byte) func(io.Writer) error {
		return func(w io.Writer) error {
			_, err := w.Write(data)
			return err
		}
	}
	for _, c := range []struct {
		name, words string
		files       int
		rows        int64
		write       func(io.Writer) error
	}{
		{"ten strings of 60 MiB", "16 MiB", 10, 1, func(w io.Writer) error { return sample.WriteStrings(w, 1, 1, 60<<20) }},
		{"a large page in each column", "160 MiB", 2, 100, func(w io.Writer) error { return sample.WriteStrings(w, 100, 60, 100_000) }},
		{"a list of 20 million numbers", "160 MiB", 2, 1, func(w io.Writer) error { return sample.WriteLongLists(w, 1, 20_000_000) }},
		{"10,000 columns", "limit of 2500", 2, 1, func(w io.Writer) error { return sample.WriteWide(w, 1, 10_000) }},
		{"a page that expands", "decompress", 2, 2, crafted(sample.ExpandingPage(16))},
		{"a huge delta block", "blocks", 2, 2, crafted(sample.HugeDeltaBlock())},
		{"footers of many chunks", "160 MiB", 8, 2, crafted(sample.ManyChunks(1_500_000))},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, oneJob(c.files, `["id"]`, ""), passAll)
			w.Commit(events, api.Commit{Add: w.store(c.files, c.rows, c.write)})
			w.awaitCapped("all are quarantined", func() bool { return len(w.quarantined()) == c.files || w.Table(events).Files == 1 })
			weirtest.WantWords(t, string(w.Do("GET /tables/"+events+"/quarantine", "").Want(200).Body), c.words)
		})
	}
}
