package arrowstream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
)

// streamOfViews has views in a column, in a list and in a dictionary.
func streamOfViews(t *testing.T) []byte {
	t.Helper()
	parse := func(kind arrow.DataType, values string) arrow.Array {
		parsed, _, err := array.FromJSON(memory.DefaultAllocator, kind, strings.NewReader(values))
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	view, index := arrow.BinaryTypes.StringView, arrow.PrimitiveTypes.Int8
	text := parse(view, `["longer than twelve bytes"]`)
	list := parse(arrow.ListOf(arrow.BinaryTypes.BinaryView), `[["AP8="]]`)
	coded := array.NewDictionaryArray(&arrow.DictionaryType{IndexType: index, ValueType: view}, parse(index, `[0]`), text)
	fields := []arrow.Field{{Name: "text", Type: view}, {Name: "list", Type: list.DataType()}, {Name: "coded", Type: coded.DataType()}}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), []arrow.Array{text, list, coded}, 1)
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(batch.Schema()))
	if err := errors.Join(w.Write(batch), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// firstHeader finds the first message of a kind, and shares its bytes with the stream.
func firstHeader(stream []byte, kind byte) flatTable {
	for {
		meta := stream[8:][:binary.LittleEndian.Uint32(stream[4:])]
		message := flatTable{flatbuffers.Table{Bytes: meta, Pos: flatbuffers.GetUOffsetT(meta)}}
		if message.GetByteSlot(slot(messageKind), 0) == kind {
			return message.table(messageHeader)
		}
		stream = stream[8+len(meta):][message.GetInt64Slot(slot(messageBodyLength), 0):]
	}
}

func countRows(stream []byte) (rows int64, err error) {
	reader, err := New(bytes.NewReader(stream), 1<<20).Open()
	if err != nil {
		return 0, err
	}
	for reader.Next() {
		rows += reader.RecordBatch().NumRows()
	}
	return rows, reader.Err()
}

func TestNoCountOfBuffersEscapesItsBound(t *testing.T) {
	if rows, err := countRows(streamOfViews(t)); rows != 1 || err != nil {
		t.Fatalf("a sound stream: got %d rows, %v", rows, err)
	}
	for name, find := range map[string]func([]byte) flatTable{
		"rows":       func(stream []byte) flatTable { return firstHeader(stream, batchMessage) },
		"dictionary": func(stream []byte) flatTable { return firstHeader(stream, dictionaryMessage).table(dictionaryData) },
	} {
		for dropped, want := range []string{"more buffers than it has", "all its views"} {
			stream := streamOfViews(t)
			batch := find(stream)
			start, length := batch.Vector(batch.offset(batchVariadicCounts)), batch.length(batchVariadicCounts)
			binary.LittleEndian.PutUint64(batch.Bytes[int(start)+8*(length-1):], 1<<40)
			binary.LittleEndian.PutUint32(batch.Bytes[start-4:], uint32(length-dropped))
			if _, err := countRows(stream); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s, with %d counts dropped: got %v, want an error with %q", name, dropped, err, want)
			}
		}
	}
}
