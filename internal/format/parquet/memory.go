package parquet

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/rules/rowcost"

	"golang.org/x/sync/semaphore"
)

// A program inspects and writes any number of files at once, and this file bounds what they take together.

const (
	// FreeBytes need no reservation, so that an ordinary file never waits.
	FreeBytes = 1 << 20
	// SharedBytes is what all reservations share.
	SharedBytes = 64 << 20
)

// Nobody waits for sharedMemory. Whoever finds too little left waits for overflow instead, whose holder waits for
// nothing more, so reservations can grow without deadlock.
var (
	sharedMemory = semaphore.NewWeighted(SharedBytes)
	overflow     = semaphore.NewWeighted(1)
)

// Reservation is one file's part of the program's memory.
type Reservation struct {
	sharedBytes int64
	hasOverflow bool
}

// Cover grows the reservation to a size, and may wait for that.
func (r *Reservation) Cover(ctx context.Context, sizeBytes int64) error {
	missing := sizeBytes - FreeBytes - r.sharedBytes
	switch {
	case missing <= 0 || r.hasOverflow:
	case r.sharedBytes+missing <= SharedBytes/2 && sharedMemory.TryAcquire(missing):
		r.sharedBytes += missing
	default:
		if err := overflow.Acquire(ctx, 1); err != nil {
			return err
		}
		r.hasOverflow = true
	}
	return nil
}

func (r *Reservation) Release() {
	sharedMemory.Release(r.sharedBytes)
	if r.hasOverflow {
		overflow.Release(1)
	}
	*r = Reservation{}
}

const (
	// MaxFields and MaxPathBytes bound a file's schema. Every field has its own copy of the names above it.
	MaxFields    = 20_000
	MaxPathBytes = 4 << 20
	// FieldBytes is about what a field takes once its footer is decoded.
	FieldBytes = 1024
)

// These refuse a schema beyond the limits.
var (
	ErrLargeSchema = fmt.Errorf("its schema is over the limit of %d fields, or of %d MiB for their full names", MaxFields, MaxPathBytes>>20)
	ErrDeepSchema  = errors.New("the schema is nested too deeply")
)

// CheckWidth bounds the columns that are read or written together, each of which has buffers of its own.
func CheckWidth(leaves int) error {
	if leaves > rowcost.MaxFileColumns {
		return fmt.Errorf("%d columns, counting the fields of nested ones, are over the limit of %d", leaves, rowcost.MaxFileColumns)
	}
	return nil
}
