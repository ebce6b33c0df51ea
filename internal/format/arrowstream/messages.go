// Package arrowstream reads Arrow's IPC streams from anyone. The library allocates and recurses as far as a message's
// metadata tells it to, so this package reads the messages and bounds those numbers first.
package arrowstream

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
)

var (
	errNoStream     = errors.New("a message does not start as in the IPC stream format; the IPC file format (Feather) is another")
	errCutShort     = errors.New("it is cut short")
	errTrailingData = errors.New("there is more after its end")
	errTooLarge     = errors.New("it is too large")
)

// Messages is an ipc.MessageReader, and the allocator for what its buffers decompress to.
type Messages struct {
	input          io.Reader
	maxBytes       int
	allocatedBytes int
	tooLarge       bool
	checker        checker
}

// New allows maxBytes for each message, and as much for all that is decompressed.
func New(input io.Reader, maxBytes int) *Messages {
	return &Messages{input: input, maxBytes: maxBytes, checker: checker{bytesLeft: maxDescribedBytes, dictionaryViews: map[int64]int{}}}
}

// Open reads the schema.
func (m *Messages) Open() (*ipc.Reader, error) {
	return ipc.NewReaderFromMessageReader(m, ipc.WithAllocator(m))
}

// TooLarge reports whether reading failed on the limit, which the library's errors may not say.
func (m *Messages) TooLarge() bool { return m.tooLarge }

func (*Messages) Retain()  {}
func (*Messages) Release() {}

func (m *Messages) Message() (*ipc.Message, error) {
	var head [8]byte
	_, err := io.ReadFull(m.input, head[:])
	size := int64(binary.LittleEndian.Uint32(head[4:]))
	switch {
	case errors.Is(err, io.EOF):
		return nil, io.EOF
	case err != nil:
		return nil, errCutShort
	case binary.LittleEndian.Uint32(head[:]) != math.MaxUint32:
		return nil, errNoStream
	case size == 0:
		more, _ := io.ReadFull(m.input, head[:1])
		if more > 0 {
			return nil, errTrailingData
		}
		return nil, io.EOF
	}
	meta, err := m.read(size)
	if err != nil {
		return nil, err
	}
	message := flatTable{flatbuffers.Table{Bytes: meta, Pos: flatbuffers.GetUOffsetT(meta)}}
	if err := m.checker.check(message); err != nil {
		return nil, err
	}
	body, err := m.read(message.GetInt64Slot(slot(messageBodyLength), 0))
	if err != nil {
		return nil, err
	}
	return ipc.NewMessage(memory.NewBufferBytes(meta), memory.NewBufferBytes(body)), nil
}

func (m *Messages) read(size int64) ([]byte, error) {
	if size < 0 {
		return nil, errCutShort
	}
	if size > int64(m.maxBytes) {
		m.tooLarge = true
		return nil, errTooLarge
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(m.input, data); err != nil {
		return nil, errCutShort
	}
	return data, nil
}

// Allocate panics beyond the limit, which the library turns into an error.
func (m *Messages) Allocate(size int) []byte {
	if size < 0 || size > m.maxBytes-m.allocatedBytes {
		m.tooLarge = true
		panic(errTooLarge)
	}
	m.allocatedBytes += size
	return make([]byte, size)
}

func (m *Messages) Reallocate(size int, old []byte) []byte {
	data := m.Allocate(size)
	copy(data, old)
	return data
}

func (*Messages) Free([]byte) {}
