package rows

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/weir/weir/internal/core/schema"
)

// The library allocates and recurses as far as a message's metadata tells it to. So this file reads the messages, and
// bounds those numbers first.

const (
	// maxDescribedBytes bounds the names, keys and fields of a stream, where each field or key counts for itemBytes more.
	maxDescribedBytes, itemBytes = 16 << 20, 256
	// A map takes two levels.
	maxArrowDepth = 2*schema.MaxDepth - 1
)

// The slots and values of Arrow's flatbuffers that are needed here.
const (
	messageKind, messageHeader, messageBodyLength, messageKeys = 1, 2, 3, 4
	schemaMessage, dictionaryMessage, batchMessage             = 1, 2, 3
	schemaFields, schemaKeys                                   = 1, 2
	fieldName, fieldKind, fieldType, fieldChildren, fieldKeys  = 0, 2, 3, 5, 6
	timestampKind, unionKind, timestampZone                    = 10, 14, 1
	dictionaryData, batchBuffers, batchVariadicCounts          = 1, 2, 4
)

var (
	errNoStream     = errors.New("a message does not start as in the IPC stream format; the IPC file format (Feather) is another")
	errCutShort     = errors.New("it is cut short")
	errTrailingData = errors.New("there is more after its end")
	errIntricate    = errors.New("its schema or metadata is too large, or nested too deeply")
)

// messages is an ipc.MessageReader, and the allocator for what its buffers decompress to.
type messages struct {
	input          io.Reader
	maxBytes       int
	allocatedBytes int
	describedBytes int
	tooLarge       bool
}

func (*messages) Retain()  {}
func (*messages) Release() {}

func (m *messages) Message() (*ipc.Message, error) {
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
	if err := m.check(message); err != nil {
		return nil, err
	}
	body, err := m.read(message.GetInt64Slot(slot(messageBodyLength), 0))
	if err != nil {
		return nil, err
	}
	return ipc.NewMessage(memory.NewBufferBytes(meta), memory.NewBufferBytes(body)), nil
}

func (m *messages) read(size int64) ([]byte, error) {
	if size < 0 {
		return nil, errCutShort
	}
	if size > int64(m.maxBytes) {
		m.tooLarge = true
		return nil, ErrTooLarge
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(m.input, data); err != nil {
		return nil, errCutShort
	}
	return data, nil
}

// Allocate panics beyond the limit, which the library turns into an error.
func (m *messages) Allocate(size int) []byte {
	if size < 0 || size > m.maxBytes-m.allocatedBytes {
		m.tooLarge = true
		panic(ErrTooLarge)
	}
	m.allocatedBytes += size
	return make([]byte, size)
}

func (m *messages) Reallocate(size int, old []byte) []byte {
	data := m.Allocate(size)
	copy(data, old)
	return data
}

func (*messages) Free([]byte) {}

func (m *messages) check(message flatTable) error {
	if err := m.checkKeys(message, messageKeys); err != nil {
		return err
	}
	header := message.table(messageHeader)
	switch message.GetByteSlot(slot(messageKind), 0) {
	case schemaMessage:
		return errors.Join(m.checkKeys(header, schemaKeys), m.checkFields(header, schemaFields, 0))
	case dictionaryMessage:
		return checkVariadicCounts(header.table(dictionaryData))
	case batchMessage:
		return checkVariadicCounts(header)
	}
	return errNoStream
}

func (m *messages) describe(sizeBytes int) error {
	m.describedBytes += sizeBytes
	if m.describedBytes > maxDescribedBytes {
		return errIntricate
	}
	return nil
}

func (m *messages) checkKeys(owner flatTable, index int) error {
	for i := range owner.length(index) {
		pair := owner.item(index, i)
		if err := m.describe(itemBytes + pair.length(0) + pair.length(1)); err != nil {
			return err
		}
	}
	return nil
}

func (m *messages) checkFields(owner flatTable, index, depth int) error {
	if depth > maxArrowDepth {
		return errIntricate
	}
	for i := range owner.length(index) {
		field := owner.item(index, i)
		size := itemBytes + field.length(fieldName)
		switch field.GetByteSlot(slot(fieldKind), 0) {
		case timestampKind:
			size += field.table(fieldType).length(timestampZone)
		case unionKind:
			return errors.New("it has a union, which no column can hold")
		}
		if err := errors.Join(m.describe(size), m.checkKeys(field, fieldKeys)); err != nil {
			return errIntricate
		}
		if err := m.checkFields(field, fieldChildren, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func checkVariadicCounts(batch flatTable) error {
	const bufferBytes, countBytes = 16, 8
	left := int64(min(batch.length(batchBuffers), len(batch.Bytes)/bufferBytes))
	for i := range batch.length(batchVariadicCounts) {
		count := batch.GetInt64(batch.Vector(batch.offset(batchVariadicCounts)) + flatbuffers.UOffsetT(i*countBytes))
		if count < 0 || count > left {
			return errors.New("a batch counts more buffers than it has")
		}
		left -= count
	}
	return nil
}

// flatTable reads a flatbuffer's table by the numbers of its slots. It panics if the bytes are damaged.
type flatTable struct{ flatbuffers.Table }

func slot(index int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*index) }

func (t flatTable) offset(index int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(slot(index)))
}

func (t flatTable) at(position flatbuffers.UOffsetT) flatTable {
	return flatTable{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t flatTable) table(index int) flatTable {
	if t.offset(index) == 0 {
		panic("a part of a message is missing")
	}
	return t.at(t.Pos + t.offset(index))
}

// length is that of a vector or a string.
func (t flatTable) length(index int) int {
	if t.offset(index) == 0 {
		return 0
	}
	return t.VectorLen(t.offset(index))
}

func (t flatTable) item(index, i int) flatTable {
	return t.at(t.Vector(t.offset(index)) + flatbuffers.UOffsetT(i*flatbuffers.SizeUOffsetT))
}
