package merge

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/write"
)

// sortLimits bounds the memory of a sort.
type sortLimits struct {
	bufferBytes int // rows held before they are spilled as a run
	fanIn       int // runs merged at once
}

var defaultSortLimits = sortLimits{bufferBytes: 64 << 20, fanIn: 48}

const (
	maxOpenRunColumns = 1500 // each has its own buffers
	// An open run holds about copiesPerRun of a batch: as read, compressed, decompressed, decoded and as keys.
	maxOpenRunBytes, copiesPerRun = 160 << 20, 5
	bytesPerSortedRow             = 56  // its key's offset, and its entry twice
	bytesPerSortedColumn          = 256 // what a column of a batch takes when empty, which counts when files are tiny
)

// sorter is an external merge sort. It merges the stretches that are already in order, so k sorted inputs cost a
// k-way merge. Inputs are still read one at a time, and what does not fit the buffer goes through runs on disk.
type sorter struct {
	root     *parquet.Field
	keys     []*parquet.Field
	limits   sortLimits
	tempDir  string
	progress func(rows int)

	held      []keyedBatch
	heldBytes int
	// largestBatchBytes is that of any batch that has been written. It is large if one row is.
	largestBatchBytes int
	runs              []*run // in the order of the inputs, which keeps the sort stable
}

func (s *sorter) Buffer() *parquet.Batch { return parquet.NewBatch(s.root.Leaves()) }

func (s *sorter) add(ctx context.Context, b *parquet.Batch) error {
	keyed := withKeys(b, s.keys)
	s.held = append(s.held, keyed)
	s.heldBytes += b.SizeBytes() + cap(keyed.keys) + bytesPerSortedRow*b.Rows + bytesPerSortedColumn*len(b.Columns)
	if s.heldBytes < s.limits.bufferBytes {
		return nil
	}
	return s.spillHeld(ctx)
}

// flush writes all rows to out, in order.
func (s *sorter) flush(ctx context.Context, out *write.Writer) error {
	if len(s.runs) == 0 {
		return s.writeHeld(ctx, out)
	}
	if len(s.held) > 0 {
		if err := s.spillHeld(ctx); err != nil {
			return err
		}
	}
	// Merge neighbours until one pass can take what is left, rewriting no more runs than that needs.
	fanIn := min(s.limits.fanIn, max(2, min(maxOpenRunColumns/len(s.root.Leaves()), maxOpenRunBytes/(copiesPerRun*s.largestBatchBytes))))
	for at := 0; len(s.runs) > fanIn; at++ {
		if at >= len(s.runs)-1 {
			at = 0
		}
		end := min(at+fanIn, at+len(s.runs)-fanIn+1, len(s.runs))
		merged, err := s.spill(func(w *write.Writer) error { return s.mergeRuns(ctx, s.runs[at:end], w) })
		if err != nil {
			return err
		}
		closeRuns(s.runs[at:end])
		s.runs = slices.Replace(s.runs, at, end, merged)
	}
	return s.mergeRuns(ctx, s.runs, out)
}

func (s *sorter) close() { closeRuns(s.runs) }

func (s *sorter) spillHeld(ctx context.Context) error {
	spilled, err := s.spill(func(w *write.Writer) error { return s.writeHeld(ctx, w) })
	if err == nil {
		s.runs = append(s.runs, spilled)
	}
	return err
}

// writeHeld empties the buffer into w, in order.
func (s *sorter) writeHeld(ctx context.Context, w *write.Writer) error {
	held, heldBytes := s.held, s.heldBytes
	s.held = nil
	s.heldBytes = 0
	if len(held) == 0 {
		return nil
	}
	batches := make([]*parquet.Batch, len(held))
	for i := range held {
		batches[i] = held[i].Batch
	}
	order := sortRows(held)
	for refs := range slices.Chunk(order, parquet.RowsWithin(min(parquet.BatchBytes, w.GroupBytes), len(order), heldBytes)) {
		if err := s.emit(ctx, w, batches, refs); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) emit(ctx context.Context, w *write.Writer, from []*parquet.Batch, refs []parquet.RowRef) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := w.Buffer().Gather(from, refs); err != nil {
		return err
	}
	// Sorting can bring the largest rows together, and a batch may become one page.
	sizeBytes := w.Buffer().SizeBytes()
	if len(refs) > 1 && sizeBytes > 2*min(parquet.BatchBytes, w.GroupBytes) {
		if err := s.emit(ctx, w, from, refs[:len(refs)/2]); err != nil {
			return err
		}
		return s.emit(ctx, w, from, refs[len(refs)/2:])
	}
	s.largestBatchBytes = max(s.largestBatchBytes, sizeBytes)
	s.progress(len(refs))
	return w.Write()
}

// sortEntry carries the start of a row's key, which settles most comparisons without a visit to the batch.
type sortEntry struct {
	high, low uint64
	parquet.RowRef
}

func newSortEntry(key []byte, ref parquet.RowRef) sortEntry {
	var start [16]byte
	copy(start[:], key)
	return sortEntry{binary.BigEndian.Uint64(start[:8]), binary.BigEndian.Uint64(start[8:]), ref}
}

// before reports whether a's key is less than b's.
func (a *sortEntry) before(b *sortEntry, batches []keyedBatch) bool {
	switch {
	case a.high != b.high:
		return a.high < b.high
	case a.low != b.low:
		return a.low < b.low
	}
	return bytes.Compare(batches[a.Batch].key(a.Row), batches[b.Batch].key(b.Row)) < 0
}

// sortRows is a stable natural merge sort.
func sortRows(batches []keyedBatch) []parquet.RowRef {
	rows := 0
	for _, b := range batches {
		rows += b.Rows
	}
	entries := make([]sortEntry, 0, rows)
	for i, b := range batches {
		for row := range int32(b.Rows) {
			entries = append(entries, newSortEntry(b.key(row), parquet.RowRef{Batch: int32(i), Row: row}))
		}
	}
	var ends []int // of the stretches that are in order
	for i := 1; i <= rows; i++ {
		if i == rows || entries[i].before(&entries[i-1], batches) {
			ends = append(ends, i)
		}
	}
	merged := make([]sortEntry, rows)
	for len(ends) > 1 {
		start, pairs := 0, ends[:0]
		for pair := range slices.Chunk(ends, 2) {
			middle := pair[0]
			end := pair[len(pair)-1]
			mergeEntries(merged[start:end], entries[start:middle], entries[middle:end], batches)
			start = end
			pairs = append(pairs, end)
		}
		entries, merged, ends = merged, entries, pairs
	}
	order := make([]parquet.RowRef, rows)
	for i := range entries {
		order[i] = entries[i].RowRef
	}
	return order
}

func mergeEntries(dst, left, right []sortEntry, batches []keyedBatch) {
	for ; len(left) > 0 && len(right) > 0; dst = dst[1:] {
		if right[0].before(&left[0], batches) {
			dst[0] = right[0]
			right = right[1:]
		} else {
			dst[0] = left[0]
			left = left[1:]
		}
	}
	copy(dst[copy(dst, left):], right)
}
