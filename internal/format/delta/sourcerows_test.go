package delta

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// The writer keeps a dictionary only for values that repeat.
var sameRows = strings.Repeat(`{"add":{"path":"a.parquet"}}`+"\n", 20)

func sameRowsCheckpoint(t testing.TB, metadata map[string]string) []byte {
	columns := arrow.NewSchema([]arrow.Field{{Name: "add", Type: arrow.StructOf(arrow.Field{Name: "path", Type: arrow.BinaryTypes.String})}}, nil)
	batch, _, batchErr := array.RecordFromJSON(memory.DefaultAllocator, columns, strings.NewReader(sameRows), array.WithMultipleDocs())
	var checkpoint bytes.Buffer
	w, err := pqarrow.NewFileWriter(columns, &checkpoint, nil, pqarrow.DefaultWriterProps())
	if err := errors.Join(batchErr, err); err != nil {
		t.Fatal(err)
	}
	for key, value := range metadata {
		err = errors.Join(err, w.AppendKeyValueMetadata(key, value))
	}
	if err := errors.Join(err, w.Write(batch), w.Close()); err != nil {
		t.Fatal(err)
	}
	return checkpoint.Bytes()
}

func TestACheckpointsArrowSchemaIsNotDecoded(t *testing.T) {
	checkpoint := sameRowsCheckpoint(t, map[string]string{"ARROW:schema": "damaged!"})
	var got string
	err := eachCheckpointBatch(t.Context(), checkpoint, func(lines []byte) error {
		got += string(lines)
		return nil
	})
	if err != nil || got != sameRows {
		t.Errorf("got %q, %v; want %q", got, err, sameRows)
	}
}

func TestACheckpointsDictionaryCannotClaimAllMemory(t *testing.T) {
	// In Thrift, this is the header of a dictionary page of 13 bytes with one entry, and the entry's length. The other takes
	// as much room, and claims 2,147,483,647 entries in 9 bytes.
	const whole = "\x15\x04\x15\x1a\x15\x1a\x4c\x15\x02\x15\x00\x12\x00\x00\x09\x00\x00\x00"
	const damaged = "\x15\x04\x15\x12\x15\x12\x4c\x15\xfe\xff\xff\xff\x0f\x15\x00\x12\x00\x00"
	checkpoint := bytes.Replace(sameRowsCheckpoint(t, nil), []byte(whole), []byte(damaged), 1)
	_, err := readCheckpoint(t, checkpoint)
	if err == nil || !strings.Contains(err.Error(), CheckpointName(1)) {
		t.Errorf("got %v, want the checkpoint refused by name", err)
	}
}
