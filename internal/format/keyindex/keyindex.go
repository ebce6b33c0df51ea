// Package keyindex finds the rows of one file by the values of some columns.
//
// An index is a hash table with open addressing, and an entry for each row. A slot has part of a hash and the offset of the last
// entry of a key, which leads to the one before. An entry has the whole key, so a hash alone decides nothing. A large index lies in a temporary file that is mapped into memory, so the system
// keeps only as much of it there as it has room for. No index outlives its process.
package keyindex

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"iter"
	"math/bits"
	"os"
	"syscall"

	"github.com/weir/weir/internal/model/packed"
)

const (
	slotBytes, offsetBytes = 8, 5
	offsetBits             = 8 * offsetBytes
	// Up to heapBytes of entries stay in memory.
	heapBytes = 128 << 10
	blockKeys = 64
)

var seed = maphash.MakeSeed()

// Key is one to look up, in any number of indexes.
type Key struct {
	bytes []byte
	hash  uint64
}

// NewKey hashes a key, and keeps its bytes.
func NewKey(key []byte) Key { return Key{key, maphash.Bytes(seed, key)} }

// Row is what an index knows of one. Its bytes last until the index is closed.
type Row struct {
	Position      uint64
	Key, Sequence []byte
}

// Index has a file's rows, deleted ones too. Only one goroutine may use it at a time.
type Index struct {
	entries, slots []byte
	// mapped has both, if they lie in a file.
	mapped []byte
	// fetched keeps the compiler from dropping the reads of prefetch.
	fetched byte
}

// Build makes an index of the rows that scan gives to add, in the order of the file.
func Build(scan func(add func(key, sequence []byte) error) error) (index *Index, err error) {
	// An offset of 0 marks an empty slot.
	b := builder{entries: []byte{0}}
	defer b.close()
	if err := scan(b.add); err != nil {
		return nil, err
	}
	// A third of the slots stay empty, which keeps the search for a missing key short.
	if index, err = b.finish(slotBytes * (b.rows + b.rows/2 + 1)); err != nil {
		return nil, fmt.Errorf("storing a key index in the temporary folder: %w", err)
	}
	var keys [blockKeys]Key
	var offsets [blockKeys]int
	for offset := 1; offset < len(index.entries); {
		n := 0
		for ; n < blockKeys && offset < len(index.entries); n++ {
			row, next := index.rowAt(offset)
			keys[n], offsets[n], offset = NewKey(row.Key), offset, next
		}
		index.prefetch(keys[:n])
		for i, key := range keys[:n] {
			index.insert(key, offsets[i])
		}
	}
	return index, nil
}

func (x *Index) insert(key Key, offset int) {
	slot := x.slotOf(key)
	if offsetIn(slot) != 0 {
		copy(x.entries[offset:], slot[:offsetBytes])
	}
	binary.LittleEndian.PutUint64(slot, key.hash<<offsetBits|uint64(offset))
}

// prefetch reads the keys' first slots with no branch in between, so that the processor waits for all of them at once.
func (x *Index) prefetch(keys []Key) {
	for _, key := range keys {
		x.fetched += x.slots[x.home(key)]
	}
}

// home goes by a hash's high bits, and a slot keeps its low ones.
func (x *Index) home(key Key) int {
	first, _ := bits.Mul64(key.hash, uint64(len(x.slots)/slotBytes))
	return int(first) * slotBytes
}

type builder struct {
	entries []byte
	rows    int64
	// file has the first entries, which are spilled bytes, once there are many.
	file    *os.File
	spilled int64
}

func (b *builder) add(key, sequence []byte) error {
	b.entries = append(b.entries, make([]byte, offsetBytes)...)
	b.entries = packed.AppendBytes(packed.AppendBytes(binary.AppendUvarint(b.entries, uint64(b.rows)), key), sequence)
	b.rows++
	if len(b.entries) < heapBytes {
		return nil
	}
	if err := b.spill(); err != nil {
		return fmt.Errorf("storing a key index in the temporary folder: %w", err)
	}
	return nil
}

func (b *builder) spill() (err error) {
	if b.file == nil {
		if b.file, err = os.CreateTemp("", "weir-index-"); err != nil {
			return err
		}
		_ = os.Remove(b.file.Name()) // if this fails, the file still works
	}
	_, err = b.file.Write(b.entries)
	b.spilled, b.entries = b.spilled+int64(len(b.entries)), b.entries[:0]
	return err
}

func (b *builder) finish(slotsBytes int64) (*Index, error) {
	if b.file == nil {
		return &Index{entries: bytes.Clone(b.entries), slots: make([]byte, slotsBytes)}, nil
	}
	if err := b.spill(); err != nil {
		return nil, err
	}
	// The zeros are written, since a full disk would else show as a fault of memory.
	zeros := make([]byte, heapBytes)
	for left := slotsBytes; left > 0; left -= heapBytes {
		if _, err := b.file.Write(zeros[:min(left, heapBytes)]); err != nil {
			return nil, err
		}
	}
	mapped, err := syscall.Mmap(int(b.file.Fd()), 0, int(b.spilled+slotsBytes), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return &Index{entries: mapped[:b.spilled], slots: mapped[b.spilled:], mapped: mapped}, nil
}

func (b *builder) close() {
	if b.file != nil {
		_ = b.file.Close() // the mapping does not need it
	}
}

// slotOf returns that of a key, or the empty one that it would take.
func (x *Index) slotOf(key Key) []byte {
	for at := x.home(key); ; at += slotBytes {
		if at == len(x.slots) {
			at = 0
		}
		slot := x.slots[at : at+slotBytes]
		value := binary.LittleEndian.Uint64(slot)
		if value == 0 {
			return slot
		}
		if value>>offsetBits == key.hash<<offsetBits>>offsetBits {
			row, _ := x.rowAt(offsetIn(slot))
			if bytes.Equal(row.Key, key.bytes) {
				return slot
			}
		}
	}
}

// offsetIn reads the one that a slot or an entry starts with.
func offsetIn(data []byte) int { return int(binary.LittleEndian.Uint32(data)) | int(data[4])<<32 }

func (x *Index) rowAt(offset int) (row Row, next int) {
	rest := packed.Reader(x.entries[offset+offsetBytes:])
	row = Row{Position: rest.Uvarint(), Key: rest.Bytes(), Sequence: rest.Bytes()}
	return row, len(x.entries) - len(rest)
}

// Find yields the rows that have a key, the last first.
func (x *Index) Find(key Key) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for offset := offsetIn(x.slotOf(key)); offset != 0; offset = offsetIn(x.entries[offset:]) {
			row, _ := x.rowAt(offset)
			if !yield(row) {
				return
			}
		}
	}
}

// FindEach visits the rows that have any of the keys, with their keys' places in the list.
func (x *Index) FindEach(keys []Key, visit func(key int, row Row)) {
	for i, key := range keys {
		if i%blockKeys == 0 {
			x.prefetch(keys[i:min(i+blockKeys, len(keys))])
		}
		for row := range x.Find(key) {
			visit(i, row)
		}
	}
}

// All yields the rows in the order of the file.
func (x *Index) All() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		var row Row
		for offset := 1; offset < len(x.entries); {
			row, offset = x.rowAt(offset)
			if !yield(row) {
				return
			}
		}
	}
}

// Bytes is the size of the index.
func (x *Index) Bytes() int64 { return int64(len(x.entries) + len(x.slots)) }

// Close frees the index.
func (x *Index) Close() {
	if x.mapped != nil {
		_ = syscall.Munmap(x.mapped) // it fails only for what is not mapped
	}
	*x = Index{}
}
