// Package spool collects bytes whose number must be known before they are sent, in memory while that is cheap and else
// in a temporary file.
package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
)

// maxMemoryBytes is the most that one spool keeps in memory.
const maxMemoryBytes = 8 << 20

// ErrFull says that the spools of a Space together have reached its limit.
var ErrFull = errors.New("there is no room left to spool")

// Space bounds what its spools hold together.
type Space struct {
	// FreeBytes of each spool are not counted, so that small ones never wait for a disk or fail.
	FreeBytes   int64
	MemoryBytes int64
	// DiskBytes is no limit if it is 0.
	DiskBytes int64

	memory, disk atomic.Int64
}

// Spool is one run of bytes. Close must follow its use.
type Spool struct {
	space *Space
	data  []byte
	file  *os.File
	size  int64
	// counted is what the spool takes of the space's memory, or of its disk once there is a file.
	counted int64
}

// New makes an empty spool.
func (s *Space) New() *Spool { return &Spool{space: s} }

// Size is how many bytes have been written.
func (s *Spool) Size() int64 { return s.size }

func (s *Spool) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	if s.file == nil && s.fitsMemory() {
		s.data = append(s.data, p...)
		return len(p), nil
	}
	if s.file == nil {
		if err := s.moveToDisk(); err != nil {
			return 0, err
		}
	}
	used := s.count(&s.space.disk)
	if s.space.DiskBytes > 0 && used > s.space.DiskBytes {
		return 0, ErrFull
	}
	return s.file.Write(p)
}

func (s *Spool) fitsMemory() bool {
	return s.size <= s.space.FreeBytes || s.size <= maxMemoryBytes && s.count(&s.space.memory) <= s.space.MemoryBytes
}

// count brings the spool's share of a total up to its size, and returns the total.
func (s *Spool) count(total *atomic.Int64) int64 {
	more := s.size - s.counted
	s.counted = s.size
	return total.Add(more)
}

func (s *Spool) moveToDisk() error {
	file, err := os.CreateTemp("", "weir-spool-")
	if err != nil {
		return fmt.Errorf("making a temporary file: %w", err)
	}
	_ = os.Remove(file.Name()) // without a name, it goes with the process however that ends
	s.space.memory.Add(-s.counted)
	s.counted = 0
	s.file = file
	_, err = file.Write(s.data)
	s.data = nil
	return err
}

// Reader reads what has been written.
func (s *Spool) Reader() io.ReadSeeker {
	if s.file == nil {
		return bytes.NewReader(s.data)
	}
	return io.NewSectionReader(s.file, 0, s.size)
}

// Close gives the spool's room back.
func (s *Spool) Close() {
	if s.file == nil {
		s.space.memory.Add(-s.counted)
		return
	}
	s.space.disk.Add(-s.counted)
	_ = s.file.Close()
}
