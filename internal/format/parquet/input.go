package parquet

import (
	"context"
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/internal/model/schema"
)

// Source is an open file. ReadAt may be called concurrently, and returns io.EOF itself, unwrapped, at the file's end.
type Source interface {
	io.ReaderAt
	io.Closer
}

// Input is a file to read. Open may be called more than once.
type Input struct {
	Name string
	Size int64
	Open func(ctx context.Context) (Source, error)
	// Columns, if set, are the table's, whose ids the file has. Its fields are then matched to them by those.
	Columns schema.Schema
	// Mapping, if set, gives its fields the names that another program's table has for them.
	Mapping *Mapping
	// HasDropped lets the file have fields that the table has no more. They are not read.
	HasDropped bool
	// Types, if set, are the columns that tell which of its fields are a time, uuid or fixed.
	Types schema.Schema
	// Skip, if set, has the positions of the rows that are left out.
	Skip *roaring64.Bitmap
}

// BadInputError says that a file is missing, damaged or incompatible, so that trying again cannot help.
type BadInputError struct {
	Name string
	Err  error
}

func (e BadInputError) Error() string { return e.Name + ": " + e.Err.Error() }

func (e BadInputError) Unwrap() error { return e.Err }

// BadInputs lists the bad inputs that err reports.
func BadInputs(err error) []BadInputError {
	switch err := err.(type) { //nolint:errorlint // errors.As would stop at the first.
	case BadInputError:
		return []BadInputError{err}
	case interface{ Unwrap() error }:
		return BadInputs(err.Unwrap())
	case interface{ Unwrap() []error }:
		var all []BadInputError
		for _, part := range err.Unwrap() {
			all = append(all, BadInputs(part)...)
		}
		return all
	}
	return nil
}

// Guarded turns a panic into an error: arrow-go panics on some damaged files.
func Guarded(do func() error) (err error) {
	defer func() {
		cause := recover()
		if cause != nil {
			err = fmt.Errorf("invalid Parquet data: %v", cause)
		}
	}()
	return do()
}
