package merge

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/model/table"
)

// A merge holds a row group, a batch and a footer of every run.
const (
	runGroupBytes  = 1 << 20
	runChunkBytes  = 4 << 10 // at least, or a wide run would be mostly footer
	runFooterBytes = 512 << 10
	runBatchBytes  = 512 << 10
)

// run is a temporary file of sorted rows. It has no name, so not even a killed process leaves it behind.
type run struct {
	file *os.File
	// parts are Parquet files that lie end to end, since one footer would grow with the run.
	parts []parquet.Info
}

func closeRuns(runs []*run) {
	for _, r := range runs {
		_ = r.file.Close() // Its rows are no longer needed.
	}
}

// borrowedSource leaves closing to the file's owner.
type borrowedSource struct{ io.ReaderAt }

func (borrowedSource) Close() error { return nil }

// spill makes a run of the rows that fill writes.
func (s *sorter) spill(fill func(*write.Writer) error) (_ *run, err error) {
	temp, err := os.CreateTemp(s.tempDir, "weir-sort-*")
	if err != nil {
		return nil, fmt.Errorf("spill sorted rows: %w", err)
	}
	defer func() {
		if err != nil {
			_ = temp.Close()
			err = fmt.Errorf("spill sorted rows: %w", err)
		}
	}()
	if err := os.Remove(temp.Name()); err != nil {
		return nil, err
	}
	w, err := write.New(temp, s.root, write.Style{
		Options:    []pq.WriterProperty{pq.WithCompression(parquet.Compression(table.Snappy)), pq.WithDictionaryDefault(false), pq.WithStats(false)},
		GroupBytes: max(runGroupBytes, runChunkBytes*len(s.root.Leaves())), FooterBytes: runFooterBytes,
	})
	if err != nil {
		return nil, err
	}
	if err := fill(w); err != nil {
		return nil, cmp.Or(w.Wait(), err)
	}
	parts, err := w.Finish()
	if err != nil {
		return nil, err
	}
	return &run{file: temp, parts: parts}, nil
}

// runReader reads the parts of a run in turn.
type runReader struct {
	run
	sorter *sorter
	offset int64 // of the first of the parts that are left
	rows   *read.Reader
}

// read is like that of a rowReader.
func (r *runReader) read(ctx context.Context, b *parquet.Batch) error {
	for {
		if r.rows != nil {
			err := r.rows.Read(b)
			if err != nil || b.Rows > 0 || len(r.parts) == 0 {
				return err
			}
		}
		if err := r.openPart(ctx); err != nil {
			return err
		}
	}
}

func (r *runReader) openPart(ctx context.Context) (err error) {
	part := io.NewSectionReader(r.file, r.offset, r.parts[0].Size)
	r.offset += part.Size()
	r.parts = r.parts[1:]
	open := func(context.Context) (parquet.Source, error) { return borrowedSource{part}, nil }
	in := parquet.Input{Name: r.file.Name(), Size: part.Size(), Open: open}
	r.rows, err = read.NewSpillReader(ctx, in, r.sorter.root, min(runBatchBytes, r.sorter.limits.bufferBytes))
	return err
}

// runFailure keeps a fault in a run from being taken for a bad input.
func runFailure(err error) error {
	return fmt.Errorf("read spilled rows: %v", err) //nolint:errorlint // Wrapping would expose the BadInputError.
}

// runMerge is the state of a k-way merge. An entry's batch is the number of its run.
type runMerge struct {
	keys    []*parquet.Field
	readers []*runReader
	batches []*parquet.Batch
	keyed   []keyedBatch
	heap    []sortEntry // the next row of each run that has one
}

// mergeRuns writes the rows of the runs to w, in order.
func (s *sorter) mergeRuns(ctx context.Context, runs []*run, w *write.Writer) error {
	m := &runMerge{keys: s.keys, keyed: make([]keyedBatch, len(runs))}
	for i, r := range runs {
		m.readers = append(m.readers, &runReader{run: *r, sorter: s})
		m.batches = append(m.batches, s.Buffer())
		if err := m.refill(ctx, int32(i)); err != nil {
			return err
		}
	}
	var refs []parquet.RowRef
	for len(m.heap) > 0 {
		// Rows point into the runs' batches, so they are written out before any batch is refilled.
		var spent bool
		for refs = refs[:0]; !spent && len(refs) < m.batches[m.heap[0].Batch].Rows; {
			refs = append(refs, m.heap[0].RowRef)
			spent = m.step()
		}
		if err := s.emit(ctx, w, m.batches, refs); err != nil {
			return err
		}
		if spent {
			if err := m.refill(ctx, refs[len(refs)-1].Batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// refill reads a run's next batch, if it has one, and puts its first row on the heap.
func (m *runMerge) refill(ctx context.Context, run int32) error {
	b := m.batches[run]
	m.keyed[run] = keyedBatch{} // the keys of long strings need not outlive their rows
	if err := m.readers[run].read(ctx, b); err != nil {
		return runFailure(err)
	}
	if b.Rows > 0 {
		m.keyed[run] = withKeys(b, m.keys)
		m.heap = append(m.heap, newSortEntry(m.keyed[run].key(0), parquet.RowRef{Batch: run, Row: 0}))
		for i := len(m.heap) - 1; i > 0 && m.less(i, (i-1)/2); i = (i - 1) / 2 {
			m.swap(i, (i-1)/2)
		}
	}
	return nil
}

// step replaces the least row by the next of its batch. If there is none, it reports that the batch is spent.
func (m *runMerge) step() (spent bool) {
	next := parquet.RowRef{Batch: m.heap[0].Batch, Row: m.heap[0].Row + 1}
	spent = int(next.Row) == m.batches[next.Batch].Rows
	if spent {
		last := len(m.heap) - 1
		m.heap[0] = m.heap[last]
		m.heap = m.heap[:last]
	} else {
		m.heap[0] = newSortEntry(m.keyed[next.Batch].key(next.Row), next)
	}
	for parent, child := 0, 1; child < len(m.heap); parent, child = child, 2*child+1 {
		if child+1 < len(m.heap) && m.less(child+1, child) {
			child++
		}
		if !m.less(child, parent) {
			break
		}
		m.swap(child, parent)
	}
	return spent
}

// less breaks a tie in favour of the earlier run.
func (m *runMerge) less(i, j int) bool {
	a, b := &m.heap[i], &m.heap[j]
	if a.Batch < b.Batch {
		return !b.before(a, m.keyed)
	}
	return a.before(b, m.keyed)
}

func (m *runMerge) swap(i, j int) { m.heap[i], m.heap[j] = m.heap[j], m.heap[i] }
