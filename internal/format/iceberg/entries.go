package iceberg

import (
	"cmp"

	ice "github.com/apache/iceberg-go"

	"github.com/weir/weir/internal/model/datafile"
)

// Entry is a file in one of Weir's manifests.
type Entry struct {
	// Path is that of the data file, also if the entry is that of its Deletes.
	Path       string
	Deletes    bool
	Rows, Size int64
	SpecID     int
	status     ice.ManifestEntryStatus
	snapshotID int64
	sequence   int64
	data       ice.DataFile
}

// Added makes the entry of a file that a snapshot adds.
func (c *Codec) Added(file *datafile.File, by *Snapshot) (Entry, error) {
	partition := file.Partition.Values()
	specID := c.table.SpecOf(partition)
	data, err := c.dataFile(file, partition, &c.specs[specID])
	return Entry{
		Path: file.Path, Rows: file.Rows, Size: file.Size, SpecID: specID, status: ice.EntryStatusADDED, snapshotID: by.ID, sequence: by.Sequence, data: data,
	}, err
}

// Existing gives the entry as a later snapshot carries it on.
func (e Entry) Existing() Entry {
	e.status = ice.EntryStatusEXISTING
	return e
}

// Deleted gives the entry as the snapshot that removes it has it: without bounds, which would outlive the rows.
func (c *Codec) Deleted(e Entry) (Entry, error) {
	builder, err := ice.NewDataFileBuilder(c.specs[e.SpecID].spec, e.data.ContentType(), e.data.FilePath(), ice.ParquetFile, e.data.Partition(), nil, nil, e.Rows, e.Size)
	if err != nil {
		return e, err
	}
	e.status = ice.EntryStatusDELETED
	e.data = builder.Build()
	return e, nil
}

func comparePaths(a, b Entry) int { return cmp.Compare(a.Path, b.Path) }
