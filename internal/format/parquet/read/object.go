package read

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/weir/weir/internal/format/parquet"
)

// object reads a Source through one cached window, so that the library's small reads do not each become a request.
// It also remembers a failure of the Source, which the library would not let us tell from damage.
type object struct {
	name   string
	size   int64
	source parquet.Source

	window   []byte // changes only between batches
	windowAt int64
	failure  atomic.Pointer[error]
}

func openObject(ctx context.Context, in parquet.Input) (*object, error) {
	source, err := in.Open(ctx)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, parquet.BadInputError{Name: in.Name, Err: err}
	case err != nil:
		return nil, fmt.Errorf("open %s: %w", in.Name, err)
	}
	return &object{name: in.Name, size: in.Size, source: source}, nil
}

func (o *object) close() {
	o.window = nil
	_ = o.source.Close() // Nothing was written, so nothing can be lost.
}

// blame makes err a bad input, unless the Source failed.
func (o *object) blame(err error) error {
	if err == nil {
		return nil
	}
	failure := o.failure.Load()
	if failure != nil {
		return fmt.Errorf("read %s: %w", o.name, *failure)
	}
	return parquet.BadInputError{Name: o.name, Err: err}
}

func (o *object) holds(from, to int64) bool {
	return from >= o.windowAt && to <= o.windowAt+int64(len(o.window))
}

// load moves the window to the given range.
func (o *object) load(from, to int64) error {
	o.window = nil
	window := make([]byte, to-from)
	if err := o.fetch(window, from); err != nil {
		return err
	}
	o.window = window
	o.windowAt = from
	return nil
}

func (o *object) ReadAt(p []byte, at int64) (int, error) {
	end := at + int64(len(p))
	switch {
	case at < 0 || end < at || end > o.size:
		return 0, fmt.Errorf("bytes %d to %d lie outside the file", at, end)
	case o.holds(at, end):
		return copy(p, o.window[at-o.windowAt:]), nil
	}
	if err := o.fetch(p, at); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (o *object) fetch(p []byte, at int64) error {
	if len(p) == 0 {
		return nil
	}
	n, err := o.source.ReadAt(p, at)
	switch {
	case n == len(p):
		return nil
	case err == io.EOF: //nolint:errorlint // A wrapped EOF is a dropped connection.
		return fmt.Errorf("the file is shorter than the %d bytes expected", o.size)
	case errors.Is(err, fs.ErrNotExist):
		return err
	case err == nil:
		err = io.ErrNoProgress
	}
	o.failure.CompareAndSwap(nil, &err)
	return err
}
