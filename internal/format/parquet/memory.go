package parquet

import (
	"context"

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
