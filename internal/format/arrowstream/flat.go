package arrowstream

import flatbuffers "github.com/google/flatbuffers/go"

// The slots and values of Arrow's flatbuffers that are needed here.
const (
	messageKind, messageHeader, messageBodyLength, messageKeys = 1, 2, 3, 4
	schemaMessage, dictionaryMessage, batchMessage             = 1, 2, 3
	schemaFields, schemaKeys                                   = 1, 2
	fieldName, fieldKind, fieldType                            = 0, 2, 3
	fieldDictionary, fieldChildren, fieldKeys                  = 4, 5, 6
	timestampKind, unionKind, binaryViewKind, stringViewKind   = 10, 14, 23, 24
	timestampZone                                              = 1
	dictionaryID, dictionaryData                               = 0, 1
	batchBuffers, batchVariadicCounts                          = 2, 4
)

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
