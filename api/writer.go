package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	defaultWriterDelay = 100 * time.Millisecond
	defaultWriterBytes = 1 << 20
)

// ErrWriterClosed is returned by a [RowWriter] after Close.
var ErrWriterClosed = errors.New("the writer is closed")

// WriterOptions configure a [RowWriter]. The zero value will do.
type WriterOptions struct {
	// MaxDelay is how long an event waits for others: 100 ms by default.
	MaxDelay time.Duration
	// MaxBytes is the size at which a request goes at once, and Write waits for the one before it: 1 MiB by default.
	MaxBytes int
	// OnRefused, if set, takes each event that the table refuses, and the others go on. Without it, one bad event stops
	// the writer.
	OnRefused func(event json.RawMessage, err error)
}

// UnsentError says why a [RowWriter] has stopped, and holds the events that it had taken.
type UnsentError struct {
	Err error
	// Failed is the request that failed. Unless Err is a *[Problem] with a status below 500, its outcome is unknown: give
	// it to [Conn.AppendRows] as it is.
	Failed Rows
	// Unsent are the events after it, one a line.
	Unsent []byte
}

func (e *UnsentError) Error() string { return "writing rows: " + e.Err.Error() }

func (e *UnsentError) Unwrap() error { return e.Err }

// RowWriter takes events one at a time and appends them in order, many to a request, each exactly once. An event is
// safe only once Flush or Close has returned nil. It is safe for concurrent use.
type RowWriter[T any] struct {
	conn    *Conn
	table   string
	options WriterOptions
	wake    chan struct{}
	done    chan struct{}

	mu sync.Mutex
	// changed is signalled when the buffer is taken, a request ends, or the writer stops.
	changed *sync.Cond
	buffer  []byte
	// written and settled count events.
	written, settled int64
	closed           bool
	err              *UnsentError
}

// NewRowWriter starts a writer of events that encoding/json turns into objects. It gives up when ctx ends, and must be
// closed.
func NewRowWriter[T any](ctx context.Context, conn *Conn, table string, options WriterOptions) *RowWriter[T] {
	if options.MaxDelay <= 0 {
		options.MaxDelay = defaultWriterDelay
	}
	if options.MaxBytes <= 0 {
		options.MaxBytes = defaultWriterBytes
	}
	w := &RowWriter[T]{conn: conn, table: table, options: options, wake: make(chan struct{}, 1), done: make(chan struct{})}
	w.changed = sync.NewCond(&w.mu)
	go w.run(ctx)
	return w
}

// Write takes an event, unless it returns an error. Once the writer has stopped, that is an *[UnsentError].
func (w *RowWriter[T]) Write(event T) error {
	line, err := json.Marshal(event)
	if err != nil {
		return err
	}
	if line[0] != '{' {
		return fmt.Errorf("an event must be a JSON object, not %.40s", line)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.buffer) > 0 && len(w.buffer)+len(line) >= w.options.MaxBytes && w.err == nil {
		w.hurry()
		w.changed.Wait()
	}
	switch {
	case w.err != nil:
		return w.err
	case w.closed:
		return ErrWriterClosed
	}
	w.buffer = append(append(w.buffer, line...), '\n')
	w.written++
	return nil
}

// Flush returns once every event written so far is committed, or has gone to OnRefused.
func (w *RowWriter[T]) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for written := w.written; w.settled < written; w.changed.Wait() {
		if w.err != nil {
			return w.err
		}
		w.hurry()
	}
	return nil
}

// Close flushes the writer and stops it.
func (w *RowWriter[T]) Close() error {
	w.mu.Lock()
	w.closed = true
	w.hurry()
	w.mu.Unlock()
	<-w.done
	return w.Flush()
}

func (w *RowWriter[T]) hurry() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *RowWriter[T]) run(ctx context.Context) {
	defer close(w.done)
	ticker := time.NewTicker(w.options.MaxDelay)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-w.wake:
		}
		w.mu.Lock()
		lines, written := w.buffer, w.written
		w.buffer = nil
		last = w.closed
		w.changed.Broadcast()
		w.mu.Unlock()

		failure := w.send(ctx, lines)

		w.mu.Lock()
		if failure != nil {
			failure.Unsent = append(failure.Unsent, w.buffer...)
			w.err = failure
			last = true
		} else {
			w.settled = written
		}
		w.changed.Broadcast()
		w.mu.Unlock()
	}
}

// send halves a request that is refused for its events, until it has found them.
func (w *RowWriter[T]) send(ctx context.Context, lines []byte) *UnsentError {
	if len(lines) == 0 {
		return nil
	}
	receipt, err := w.conn.AppendRows(ctx, w.table, Rows{Data: lines})
	if err == nil {
		return nil
	}
	code := ErrorCode(err)
	middle := bytes.LastIndexByte(lines[:len(lines)/2], '\n') + 1
	if middle == 0 {
		middle = bytes.IndexByte(lines, '\n') + 1
	}
	refused := (code == "invalid_row" || code == "too_large") && w.options.OnRefused != nil
	switch {
	case middle < len(lines) && (refused || code == "too_large"):
		failure := w.send(ctx, lines[:middle:middle])
		if failure == nil {
			return w.send(ctx, lines[middle:])
		}
		failure.Unsent = append(failure.Unsent, lines[middle:]...)
		return failure
	case refused:
		w.options.OnRefused(bytes.TrimSpace(lines), err)
		return nil
	}
	return &UnsentError{Err: err, Failed: Rows{ID: receipt.ID, Data: lines}}
}
