package read

import (
	"fmt"
	"sync"
)

// maxReadBytes bounds what reading one file holds: its decoded footer, and the dictionary, page and values in hand
// of each column. DuckDB's pages reach 100 MB.
const maxReadBytes = 160 << 20

var errReadMemory = fmt.Errorf("reading it takes more than the limit of %d MiB for its footer and a page, a dictionary and a row of "+
	"each column: write it with smaller pages, fewer row groups or shorter rows", maxReadBytes>>20)

// allowance counts the memory of one open file. It is also the library's allocator, which it asks for every page.
type allowance struct {
	limitBytes int64
	// cover is nil for a file whose caller bounds how many are open.
	cover func(sizeBytes int64) error

	mu sync.Mutex
	// footerBytes last as long as the file is open, and chunkBytes until other column chunks are read.
	footerBytes, chunkBytes int64
	// refusal is the first, since the library may not pass it on.
	refusal error
}

// takeForFooter and take fail before the memory is allocated.
func (a *allowance) takeForFooter(sizeBytes int64) error { return a.add(&a.footerBytes, sizeBytes) }

func (a *allowance) take(sizeBytes int) error { return a.add(&a.chunkBytes, int64(sizeBytes)) }

func (a *allowance) add(to *int64, sizeBytes int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	*to += sizeBytes
	total := a.footerBytes + a.chunkBytes
	switch {
	case a.refusal != nil:
	case total > a.limitBytes:
		a.refusal = errReadMemory
	case a.cover != nil:
		a.refusal = a.cover(total)
	}
	return a.refusal
}

// dropChunks is called when no column is being read.
func (a *allowance) dropChunks() { a.chunkBytes = 0 }

func (a *allowance) refused() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.refusal
}

func (a *allowance) Allocate(size int) []byte { return a.Reallocate(size, nil) }

// Reallocate panics beyond the limit, as an allocator has no other way to fail.
func (a *allowance) Reallocate(size int, old []byte) []byte {
	if err := a.take(size - len(old)); err != nil {
		panic(err)
	}
	data := make([]byte, size)
	copy(data, old)
	return data
}

// Free leaves the count to dropChunks, since the library does not free all that it allocates.
func (*allowance) Free([]byte) {}
