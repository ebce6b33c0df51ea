package write

import (
	"cmp"

	"github.com/weir/weir/internal/format/parquet"
)

// This file encodes a writer's batches in the background. A column takes long over the batch that fills its page, so the
// others may run a few batches ahead of it.

const maxEncodings = 8

// encodedSize is in bytes.
type encodedSize struct {
	pages, dictionaries int
	// buffers is the memory of what is not in pages yet, of long values' copies, and of looking values up.
	buffers int
}

// encoding is one batch on its way into the row group. sizes and err may be read once done is closed.
type encoding struct {
	batch      *parquet.Batch
	plainBytes int
	columnDone []chan struct{} // closed only on success
	done       chan struct{}
	sizes      []encodedSize
	err        error
}

// encodeInBackground takes the batch that has been filled, and provides another.
func (w *Writer) encodeInBackground() error {
	e := &encoding{batch: w.filling, plainBytes: w.filling.SizeBytes(), done: make(chan struct{}), sizes: make([]encodedSize, len(w.encoders))}
	for range w.encoders {
		e.columnDone = append(e.columnDone, make(chan struct{}))
	}
	for len(w.encodings) == maxEncodings || len(w.encodings) > 0 && w.bytesUnderWay()+e.plainBytes > parquet.BatchBytes {
		w.awaitOldest()
	}
	if w.failure != nil {
		return w.failure
	}
	var previous *encoding
	if len(w.encodings) > 0 {
		previous = w.encodings[len(w.encodings)-1]
	}
	w.encodings = append(w.encodings, e)
	go w.encode(e, previous)
	if e.plainBytes > 2*parquet.BatchBytes { // it is one large row, and the next may be as large
		if err := w.Wait(); err != nil {
			return err
		}
		w.spare.Reset()
	}

	w.filling, w.spare = w.spare, nil
	if w.filling == nil {
		w.filling = parquet.NewBatch(w.root.Leaves())
	}
	return nil
}

func (w *Writer) encode(e, previous *encoding) {
	defer close(e.done)
	e.err = parquet.EachColumn(len(e.batch.Columns), e.batch.Rows, func(i int) (err error) {
		if err := previous.awaitColumn(i); err != nil {
			return err
		}
		if e.sizes[i], err = w.encodeColumn(i, e.batch.Columns[i]); err != nil {
			return err
		}
		close(e.columnDone[i])
		return nil
	})
}

func (e *encoding) awaitColumn(i int) error {
	if e == nil {
		return nil
	}
	select {
	case <-e.columnDone[i]:
		return nil
	case <-e.done:
		return e.err
	}
}

func (w *Writer) awaitOldest() {
	e := w.encodings[0]
	<-e.done
	w.encodings = w.encodings[1:]
	w.spare = e.batch
	w.failure = cmp.Or(w.failure, e.err)
	w.encoded = encodedSize{}
	for _, size := range e.sizes {
		w.encoded.pages += size.pages
		w.encoded.dictionaries += size.dictionaries
		w.encoded.buffers += size.buffers
	}
}

// Wait ends all encodings.
func (w *Writer) Wait() error {
	for len(w.encodings) > 0 {
		w.awaitOldest()
	}
	return w.failure
}

func (w *Writer) bytesUnderWay() (sizeBytes int) {
	for _, e := range w.encodings {
		sizeBytes += e.plainBytes
	}
	return sizeBytes
}
