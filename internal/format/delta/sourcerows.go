package delta

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

const checkpointBatchRows = 4096

// sourceColumns are the parts of a checkpoint that sourceAction has.
var sourceColumns = map[string][]string{
	"add":      {"path", "partitionValues", "deletionVector"},
	"remove":   {"path", "partitionValues", "deletionVector"},
	"metaData": {"schemaString", "partitionColumns", "configuration"},
	"protocol": {"minReaderVersion", "readerFeatures"},
}

// eachCheckpointBatch gives a checkpoint's rows as lines of JSON, like those of a version.
func eachCheckpointBatch(ctx context.Context, data []byte, visit func(lines []byte) error) (err error) {
	defer func() {
		cause := recover() // the library panics on some damaged files
		if cause != nil {
			err = fmt.Errorf("invalid Parquet data: %v", cause)
		}
	}()
	footer, err := file.NewParquetReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	// The library would decode an Arrow schema from here, and allocate whatever a damaged one claims.
	footer.MetaData().FileMetaData.KeyValueMetadata = nil
	var wanted []int
	for i := range footer.MetaData().Schema.NumColumns() {
		path := footer.MetaData().Schema.Column(i).ColumnPath()
		if len(path) > 1 && slices.Contains(sourceColumns[path[0]], path[1]) {
			wanted = append(wanted, i)
		}
	}
	reader, err := pqarrow.NewFileReader(footer, pqarrow.ArrowReadProperties{BatchSize: checkpointBatchRows}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	batches, err := reader.GetRecordReader(ctx, wanted, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	for batches.Next() {
		var lines bytes.Buffer
		if err := array.RecordToJSON(batches.RecordBatch(), &lines); err != nil {
			return err
		}
		if err := visit(lines.Bytes()); err != nil {
			return err
		}
	}
	return batches.Err()
}
