// Package sample makes and checks Parquet files for demos, benchmarks and tests.
package sample

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/model/schema"
)

const (
	groupRows = 1 << 17
	readRows  = 1 << 13
)

var (
	start   = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	actions = []string{"view", "view", "view", "click", "click", "search", "add_to_cart", "purchase"}
)

// Schema describes the files that [Write] makes: events in a web shop.
func Schema() schema.Schema {
	return schema.Schema{
		{Name: "id", Type: schema.Named("long")},
		{Name: "time", Type: schema.Named("timestamp")},
		{Name: "user_id", Type: schema.Named("integer")},
		{Name: "action", Type: schema.Named("string")},
		{Name: "page", Type: schema.Named("string")},
		{Name: "amount", Type: schema.Named("double")},
	}
}

func parquetSchema() *pqschema.GroupNode {
	column := func(name string, physical pq.Type, logical pqschema.LogicalType) pqschema.Node {
		return pqschema.Must(pqschema.NewPrimitiveNodeLogical(name, pq.Repetitions.Optional, logical, physical, -1, -1))
	}
	return pqschema.MustGroup(pqschema.NewGroupNode("schema", pq.Repetitions.Required, pqschema.FieldList{
		column("id", pq.Types.Int64, pqschema.NoLogicalType{}),
		column("time", pq.Types.Int64, pqschema.NewTimestampLogicalType(true, pqschema.TimeUnitMicros)),
		column("user_id", pq.Types.Int32, pqschema.NoLogicalType{}),
		column("action", pq.Types.ByteArray, pqschema.StringLogicalType{}),
		column("page", pq.Types.ByteArray, pqschema.StringLogicalType{}),
		column("amount", pq.Types.Double, pqschema.NoLogicalType{}),
	}, -1))
}

// Write makes a file whose ids count up from firstID. The same arguments give the same file.
func Write(w io.Writer, firstID int64, rows int) error {
	out := bufio.NewWriter(w) // The library would close w if it could.
	props := pq.NewWriterProperties(pq.WithCompression(compress.Codecs.Snappy), pq.WithCreatedBy("weir-sample version 1.0.0"),
		pq.WithDictionaryFor("id", false), pq.WithDictionaryFor("time", false))
	writer, err := file.NewParquetWriterWithError(out, parquetSchema(), file.WithWriterProps(props))
	if err != nil {
		return err
	}
	for done := 0; done < rows; done += groupRows {
		group, err := writer.AppendRowGroupChecked()
		if err != nil {
			return err
		}
		if err := writeEvents(group, firstID+int64(done), min(groupRows, rows-done)); err != nil {
			return err
		}
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return out.Flush()
}

func writeEvents(group file.SerialRowGroupWriter, firstID int64, rows int) error {
	random := rand.New(rand.NewPCG(uint64(firstID), 0))
	return errors.Join(
		writeColumn(group, rows, func(row int64) (int64, bool) { return firstID + row, true }),
		writeColumn(group, rows, func(row int64) (int64, bool) {
			return start.UnixMicro() + (firstID+row)*1000 + random.Int64N(1000), true
		}),
		writeColumn(group, rows, func(int64) (int32, bool) { return random.Int32N(1_000_000), true }),
		writeColumn(group, rows, func(int64) (pq.ByteArray, bool) {
			return pq.ByteArray(actions[random.IntN(len(actions))]), true
		}),
		writeColumn(group, rows, func(int64) (pq.ByteArray, bool) {
			return fmt.Appendf(nil, "/products/%d", random.IntN(5000)), true
		}),
		writeColumn(group, rows, func(int64) (float64, bool) {
			return float64(random.IntN(20_000)) / 100, random.IntN(4) == 0
		}),
	)
}

// writeColumn writes the group's next column. A row is null where value returns false.
func writeColumn[T int32 | int64 | float64 | pq.ByteArray](group file.SerialRowGroupWriter, rows int, value func(row int64) (T, bool)) error {
	values := make([]T, 0, rows)
	levels := make([]int16, rows)
	for row := range levels {
		v, ok := value(int64(row))
		if ok {
			values = append(values, v)
			levels[row] = 1
		}
	}
	column, err := group.NextColumn()
	if err != nil {
		return err
	}
	_, err = column.(interface {
		WriteBatch(values []T, def, rep []int16) (int64, error)
	}).WriteBatch(values, levels, nil)
	return err
}

// Sum counts the rows of any Parquet file and adds up one of its integer columns, passing over nulls.
func Sum(data []byte, column string) (rows, sum int64, err error) {
	defer func() {
		cause := recover()
		if cause != nil { // The library panics on some damaged files.
			err = fmt.Errorf("invalid Parquet data: %v", cause)
		}
	}()
	reader, err := file.NewParquetReader(bytes.NewReader(data))
	if err != nil {
		return 0, 0, err
	}
	index := reader.MetaData().Schema.ColumnIndexByName(column)
	if index < 0 {
		return 0, 0, fmt.Errorf("the file has no column %q", column)
	}
	for i := range reader.NumRowGroups() {
		group := reader.RowGroup(i)
		chunk, err := group.Column(index)
		if err != nil {
			return 0, 0, err
		}
		part, err := sumChunk(chunk)
		if err != nil {
			return 0, 0, fmt.Errorf("column %q: %w", column, err)
		}
		rows += group.NumRows()
		sum += part
	}
	return rows, sum, nil
}

func sumChunk(chunk file.ColumnChunkReader) (int64, error) {
	switch typed := chunk.(type) {
	case *file.Int64ColumnChunkReader:
		return sumValues(chunk, typed.ReadBatch, func(v int64) int64 { return v })
	case *file.Int32ColumnChunkReader:
		if chunk.Descriptor().SortOrder() == pqschema.SortUNSIGNED {
			return sumValues(chunk, typed.ReadBatch, func(v int32) int64 { return int64(uint32(v)) })
		}
		return sumValues(chunk, typed.ReadBatch, func(v int32) int64 { return int64(v) })
	}
	return 0, errors.New("it does not hold integers")
}

type readBatch[T int32 | int64] func(size int64, values []T, def, rep []int16) (int64, int, error)

func sumValues[T int32 | int64](chunk file.ColumnChunkReader, read readBatch[T], widen func(T) int64) (sum int64, err error) {
	values := make([]T, readRows)
	for chunk.HasNext() {
		levels, n, err := read(readRows, values, nil, nil)
		if err != nil {
			return 0, err
		}
		if levels == 0 {
			return 0, io.ErrUnexpectedEOF
		}
		for _, value := range values[:n] {
			sum += widen(value)
		}
	}
	return sum, chunk.Err()
}
