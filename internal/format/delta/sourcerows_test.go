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

func TestACheckpointsArrowSchemaIsNotDecoded(t *testing.T) {
	const row = `{"add":{"path":"a.parquet"}}`
	columns := arrow.NewSchema([]arrow.Field{{Name: "add", Type: arrow.StructOf(arrow.Field{Name: "path", Type: arrow.BinaryTypes.String})}}, nil)
	batch, _, batchErr := array.RecordFromJSON(memory.DefaultAllocator, columns, strings.NewReader("["+row+"]"))
	var checkpoint bytes.Buffer
	w, writerErr := pqarrow.NewFileWriter(columns, &checkpoint, nil, pqarrow.DefaultWriterProps())
	if err := errors.Join(batchErr, writerErr); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(w.Write(batch), w.AppendKeyValueMetadata("ARROW:schema", "damaged!"), w.Close()); err != nil {
		t.Fatal(err)
	}
	var got string
	err := eachCheckpointBatch(t.Context(), checkpoint.Bytes(), func(lines []byte) error {
		got += string(lines)
		return nil
	})
	if err != nil || got != row+"\n" {
		t.Errorf("got %q, %v; want %s", got, err, row)
	}
}
