package iceberg

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	ice "github.com/apache/iceberg-go"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// The field ids that Iceberg keeps for position deletes.
const pathFieldID, positionFieldID = 2147483546, 2147483545

// PositionColumns are those of a file of position deletes.
var PositionColumns = schema.Schema{
	{ID: pathFieldID, Name: "file_path", Type: schema.Named("string"), Required: true},
	{ID: positionFieldID, Name: "pos", Type: schema.Named("long"), Required: true},
}

// PositionIn reads a row that has been packed for PositionColumns from a file.
func PositionIn(row packed.Reader) (objectURL []byte, position int64) {
	row.Member()
	objectURL = row.Bytes()
	row.Member()
	return objectURL, row.Integer()
}

// PositionDeletes encodes a data file's deleted rows, and makes the entry of that file, which a snapshot adds at a path.
func (c *Codec) PositionDeletes(data *datafile.File, positions *roaring64.Bitmap, path string, by *Snapshot) ([]byte, Entry, error) {
	target := url(c.table, data.Path)
	object, err := encodePositions(target, positions)
	if err != nil {
		return nil, Entry{}, err
	}
	entry, err := c.Added(&datafile.File{Path: data.Path, Partition: data.Partition, Rows: data.Rows, Size: data.Size}, by)
	if err != nil {
		return nil, Entry{}, err
	}
	entry.Deletes, entry.Rows, entry.Size = true, data.Vector.Rows, int64(len(object))
	builder, err := ice.NewDataFileBuilder(c.specs[entry.SpecID].spec, ice.EntryContentPosDeletes, url(c.table, path), ice.ParquetFile, entry.data.Partition(), nil, nil, entry.Rows, entry.Size)
	if err != nil {
		return nil, Entry{}, err
	}
	// Equal bounds tell readers that it is about one file.
	bound := map[int][]byte{pathFieldID: []byte(target)}
	entry.data = builder.LowerBoundValues(bound).UpperBoundValues(bound).Build()
	return object, entry, nil
}

func encodePositions(objectURL string, positions *roaring64.Bitmap) ([]byte, error) {
	const batchRows = 8192
	root := pqschema.MustGroup(pqschema.NewGroupNode("deletes", pq.Repetitions.Required, pqschema.FieldList{
		pqschema.MustPrimitive(pqschema.NewPrimitiveNodeLogical("file_path", pq.Repetitions.Required, pqschema.StringLogicalType{}, pq.Types.ByteArray, -1, pathFieldID)),
		pqschema.NewInt64Node("pos", pq.Repetitions.Required, positionFieldID),
	}, -1))
	var out bytes.Buffer
	w, err := file.NewParquetWriterWithError(&out, root, file.WithWriterProps(pq.NewWriterProperties(
		pq.WithCompression(compress.Codecs.Zstd), pq.WithStats(false), pq.WithDictionaryFor("pos", false))))
	if err != nil {
		return nil, err
	}
	group, err := w.AppendBufferedRowGroupChecked()
	if err != nil {
		return nil, err
	}
	pathColumn, _ := group.Column(0) // both exist
	positionColumn, _ := group.Column(1)
	paths, unsigned, signed := slices.Repeat([]pq.ByteArray{pq.ByteArray(objectURL)}, batchRows), make([]uint64, batchRows), make([]int64, batchRows)
	all := positions.ManyIterator()
	for n := all.NextMany(unsigned); n > 0; n = all.NextMany(unsigned) {
		for i, position := range unsigned[:n] {
			signed[i] = int64(position)
		}
		_, pathErr := pathColumn.(*file.ByteArrayColumnChunkWriter).WriteBatch(paths[:n], nil, nil)
		_, positionErr := positionColumn.(*file.Int64ColumnChunkWriter).WriteBatch(signed[:n], nil, nil)
		if err := cmp.Or(pathErr, positionErr); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return out.Bytes(), err
}

// deleteFile describes one that a client has written. Only equality deletes go by their partition.
func (c *Codec) deleteFile(given ice.DataFile) (deletes datafile.DeleteFile, err error) {
	if given.ContentType() == ice.EntryContentEqDeletes {
		deletes.File, err = c.file(given)
		deletes.EqualityIDs = given.EqualityFieldIDs()
		if err == nil && len(deletes.EqualityIDs) == 0 {
			err = fault.Invalidf("the equality deletes in %q name no columns", deletes.Path)
		}
		return deletes, err
	}
	if !strings.EqualFold(string(given.FileFormat()), string(ice.ParquetFile)) {
		return deletes, fault.Invalidf("%.300q is %.20s, and Weir takes only Parquet: set write.delete.format.default to parquet", given.FilePath(), given.FileFormat())
	}
	deletes.Size, deletes.Rows = given.FileSizeBytes(), given.Count()
	deletes.Path, err = PathOf(c.table, given.FilePath())
	return deletes, err
}
