package sample

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
)

// The files made here take far more memory to merge than their size suggests. Each has an integer column "id".

// WriteLongStrings makes a file whose "text" is short in the first rows, and then the same 1 MB in longRows more.
func WriteLongStrings(w io.Writer, shortRows, longRows int) error {
	long := bytes.Repeat([]byte("weir "), 200_000)
	fields := pqschema.FieldList{idNode(), pqschema.NewByteArrayNode("text", pq.Repetitions.Optional, -1)}
	return writeGroup(w, fields, shortRows+longRows, func(group file.SerialRowGroupWriter) error {
		return writeColumn(group, shortRows+longRows, func(row int64) (pq.ByteArray, bool) {
			if row < int64(shortRows) {
				return long[:4], true
			}
			return long, true
		})
	})
}

// WriteStrings makes a file of one row group, with columns "text", "text1" and so on. Each value is distinct and has so
// many bytes, which compress well. All of a column's values lie in one page.
func WriteStrings(w io.Writer, rows, columns, sizeBytes int) error {
	fields := pqschema.FieldList{idNode(), pqschema.NewByteArrayNode("text", pq.Repetitions.Optional, -1)}
	for i := 1; i < columns; i++ {
		fields = append(fields, pqschema.NewByteArrayNode(fmt.Sprint("text", i), pq.Repetitions.Optional, -1))
	}
	text := make([]byte, rows+sizeBytes)
	copy(text[rows-1:], "a")
	return writeGroup(w, fields, rows, func(group file.SerialRowGroupWriter) (err error) {
		for i := 0; i < columns && err == nil; i++ {
			err = writeColumn(group, rows, func(row int64) (pq.ByteArray, bool) { return text[row:][:sizeBytes], true })
		}
		return err
	}, pq.WithDictionaryDefault(false), pq.WithStats(false))
}

// WriteLongLists makes a file in which every row has a list of so many zeros.
func WriteLongLists(w io.Writer, rows, items int) error {
	fields := pqschema.FieldList{idNode(), pqschema.NewInt64Node("items", pq.Repetitions.Repeated, -1)}
	return writeGroup(w, fields, rows, func(group file.SerialRowGroupWriter) error {
		column, err := group.NextColumn()
		values, def, rep := make([]int64, items), slices.Repeat([]int16{1}, items), slices.Repeat([]int16{1}, items)
		rep[0] = 0
		for row := 0; row < rows && err == nil; row++ {
			_, err = column.(*file.Int64ColumnChunkWriter).WriteBatch(values, def, rep)
		}
		return err
	})
}

// WriteWide makes a file of so many columns: random numbers, and short strings in every fourth.
func WriteWide(w io.Writer, rows, columns int) error {
	fields := pqschema.FieldList{idNode()}
	for i := 1; i < columns; i++ {
		node := pqschema.NewFloat64Node(fmt.Sprint("c", i), pq.Repetitions.Optional, -1)
		if i%4 == 0 {
			node = pqschema.NewByteArrayNode(node.Name(), pq.Repetitions.Optional, -1)
		}
		fields = append(fields, node)
	}
	random := rand.New(rand.NewPCG(0, 0))
	return writeGroup(w, fields, rows, func(group file.SerialRowGroupWriter) (err error) {
		for i := 1; i < columns && err == nil; i++ {
			if i%4 == 0 {
				err = writeColumn(group, rows, func(int64) (pq.ByteArray, bool) { return fmt.Append(nil, random.Uint32()), true })
			} else {
				err = writeColumn(group, rows, func(int64) (float64, bool) { return random.Float64(), true })
			}
		}
		return err
	})
}

func idNode() pqschema.Node { return pqschema.NewInt64Node("id", pq.Repetitions.Optional, -1) }

// writeGroup makes a file of one row group. It writes the ids, from 0, and fill the other columns.
func writeGroup(w io.Writer, fields pqschema.FieldList, rows int, fill func(file.SerialRowGroupWriter) error, options ...pq.WriterProperty) error {
	root, err := pqschema.NewGroupNode("schema", pq.Repetitions.Required, fields, -1)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // The library would close w if it could.
	props := pq.NewWriterProperties(append(options, pq.WithCompression(compress.Codecs.Snappy), pq.WithCreatedBy("weir-sample version 1.0.0"))...)
	writer, err := file.NewParquetWriterWithError(out, root, file.WithWriterProps(props))
	if err != nil {
		return err
	}
	group, err := writer.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	if err := writeColumn(group, rows, func(row int64) (int64, bool) { return row, true }); err != nil {
		return err
	}
	if err := fill(group); err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return out.Flush()
}
