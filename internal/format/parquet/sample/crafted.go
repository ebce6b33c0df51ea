package sample

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// The files made here claim far more than they hold. No library would write them, so they are spelled in Thrift's
// compact protocol, in which a field starts with the step from the last id and its type.

const (
	thriftI32, thriftI64, thriftBinary, thriftList, thriftStruct = 5, 6, 8, 9, 12

	parquetInt64, parquetDouble      = 2, 5
	parquetPlain, parquetDelta       = 0, 5
	parquetUncompressed, parquetZstd = 0, 6
)

func thriftNumber(step, kind byte, n int64) []byte {
	return binary.AppendVarint([]byte{step<<4 | kind}, n)
}

func thriftText(step byte, text string) []byte {
	return append(binary.AppendUvarint([]byte{step<<4 | thriftBinary}, uint64(len(text))), text...)
}

func thriftFields(fields ...[]byte) []byte { return append(slices.Concat(fields...), 0) }

func thriftNested(step byte, fields ...[]byte) []byte {
	return append([]byte{step<<4 | thriftStruct}, thriftFields(fields...)...)
}

func thriftItems(step, kind byte, count int, items ...[]byte) []byte {
	return append(binary.AppendUvarint([]byte{step<<4 | thriftList, 0xf0 | kind}, uint64(count)), slices.Concat(items...)...)
}

func groupElement(name string, children int64) []byte {
	return thriftFields(thriftNumber(3, thriftI32, 0), thriftText(1, name), thriftNumber(1, thriftI32, children))
}

func leafElement(physical int64) []byte {
	return thriftFields(thriftNumber(1, thriftI32, physical), thriftNumber(2, thriftI32, 0), thriftText(1, "x"))
}

func craftedFile(pages, elements []byte, rows int64, groups ...[]byte) []byte {
	footer := thriftFields(thriftNumber(1, thriftI32, 1), elements, thriftNumber(1, thriftI64, rows), thriftItems(1, thriftStruct, len(groups), groups...))
	return slices.Concat([]byte("PAR1"), pages, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte("PAR1"))
}

func rowGroup(rows int64, chunks []byte) []byte {
	return thriftFields(chunks, thriftNumber(1, thriftI64, 0), thriftNumber(1, thriftI64, rows))
}

// onePage makes a file of two rows, with a required column "x".
func onePage(physical, encoding, codec, claimedBytes int64, data []byte) []byte {
	const rle = 3
	page := append(thriftFields(thriftNumber(1, thriftI32, 0), thriftNumber(1, thriftI32, claimedBytes), thriftNumber(1, thriftI32, int64(len(data))),
		thriftNested(2, thriftNumber(1, thriftI32, 2), thriftNumber(1, thriftI32, encoding), thriftNumber(1, thriftI32, rle), thriftNumber(1, thriftI32, rle))), data...)
	chunk := thriftFields(thriftNumber(2, thriftI64, 4), thriftNested(1,
		thriftNumber(1, thriftI32, physical), thriftItems(1, thriftI32, 0), thriftItems(1, thriftBinary, 1, []byte("\x01x")), thriftNumber(1, thriftI32, codec),
		thriftNumber(1, thriftI64, 2), thriftNumber(1, thriftI64, claimedBytes), thriftNumber(1, thriftI64, int64(len(page))), thriftNumber(2, thriftI64, 4)))
	elements := thriftItems(1, thriftStruct, 2, groupElement("schema", 1), leafElement(physical))
	return craftedFile(page, elements, 2, rowGroup(2, thriftItems(1, thriftStruct, 1, chunk)))
}

// ExpandingPage is a file of two doubles, whose page decompresses to 2 GiB. Its header claims so many bytes.
func ExpandingPage(claimedBytes int64) []byte {
	encoder, _ := zstd.NewWriter(nil) // only an option can be at fault
	return onePage(parquetDouble, parquetPlain, parquetZstd, claimedBytes, bytes.Repeat(encoder.EncodeAll(make([]byte, 8<<20), nil), 256))
}

// HugeDeltaBlock is a file of two longs, in a block of a delta encoding that has room for a billion.
func HugeDeltaBlock() []byte {
	data := append(binary.AppendUvarint(nil, 1<<30), 1, 2, 0, 0, 0)
	return onePage(parquetInt64, parquetDelta, parquetUncompressed, int64(len(data)), data)
}

// ManyChunks is a file whose footer lists so many column chunks, in three bytes each.
func ManyChunks(chunks int) []byte {
	elements := thriftItems(1, thriftStruct, 2, groupElement("schema", 1), leafElement(parquetDouble))
	items := bytes.Repeat(thriftFields(thriftNumber(2, thriftI64, 4)), chunks)
	return craftedFile(nil, elements, 0, rowGroup(0, thriftItems(1, thriftStruct, chunks, items)))
}

// LongPaths is a file with so many columns in a struct whose name has nameBytes.
func LongPaths(columns, nameBytes int) []byte {
	group := groupElement(string(bytes.Repeat([]byte("n"), nameBytes)), int64(columns))
	leaves := bytes.Repeat(leafElement(parquetDouble), columns)
	return craftedFile(nil, thriftItems(1, thriftStruct, 2+columns, groupElement("schema", 1), group, leaves), 0)
}

// DeepSchema is a file whose one column lies within so many structs.
func DeepSchema(depth int) []byte {
	return craftedFile(nil, thriftItems(1, thriftStruct, depth+1, bytes.Repeat(groupElement("s", 1), depth), leafElement(parquetDouble)), 0)
}

// ManyChildren is a file whose schema claims two billion columns, and has one.
func ManyChildren() []byte {
	return craftedFile(nil, thriftItems(1, thriftStruct, 2, groupElement("schema", 2e9), leafElement(parquetDouble)), 0)
}
