package rowwriter

import (
	"fmt"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/rowcost"
	"github.com/weir/weir/internal/rules/upsert"
)

// A write takes no more versions once it has so many files, or columns in all of them, or as many values as one request may.
const maxFiles, maxChunks = 10_000, 200_000

// draft is a write in the making: the rows of some versions, sorted into files.
type draft struct {
	table *table.Table
	// shapes has a splitter for each schema and spec that rows are packed for.
	shapes map[[2]int]shape
	write  txlog.Write
	// objects has the rows object of each entry so far. lost says why some could not be read.
	objects []string
	lost    map[string]error
	// open has the file that takes each partition's next rows.
	open   map[*rows.Group]*file
	all    []*file
	chunks int
	values int64
	// changes has those of a keyed table, and into the file for each that is an upsert.
	changes []upsert.Row
	into    []*file
}

type shape struct {
	table *table.Table
	*rows.Splitter
}

type file struct {
	transact.RowFile
	lineage datafile.LineageBuilder
	columns *packed.ColumnSet
}

func newDraft(t *table.Table) *draft {
	return &draft{table: t, shapes: map[[2]int]shape{}, write: txlog.Write{First: t.Unwritten.From}, lost: map[string]error{}, open: map[*rows.Group]*file{}}
}

// memoryFor is about what the rows of some entries take, packed and as files.
func (d *draft) memoryFor(entries []txlog.Entry) int64 {
	var size, files int64
	for i := range entries {
		size += entries[i].Outcomes.Rows.Bytes
		files += entries[i].Outcomes.Rows.Count
	}
	if d.table.Keyed() {
		size += changeBytes * min(files, maxChanges)
	}
	if len(d.table.PartitionBy) == 0 {
		files = 1
	}
	chunks := min(maxChunks, min(maxFiles, files)*int64(packed.Layout(d.table.Schema).Leaves))
	// Smaller writes must find room beside the largest, whose location may hang.
	return min(2*memoryBytes/3, 3*size/2+chunkBytes*chunks)
}

func (d *draft) full() bool {
	return len(d.all) >= maxFiles || d.chunks >= maxChunks || d.values >= rowcost.MaxRowValues || len(d.changes) >= maxChanges
}

// add takes the rows of the next entry that has any.
func (d *draft) add(entry *txlog.Entry, commits []batch.CommitRows) error {
	stored := entry.Outcomes.Rows
	d.objects = append(d.objects, stored.Object)
	d.write.Last, d.write.At = entry.Version, entry.CommittedAt
	d.write.Rows += stored.Count
	d.write.Bytes += stored.Bytes
	for _, commit := range commits {
		packedFor := d.shapeOf(commit)
		for count, run := range commit.Runs.All() {
			if d.table.Keyed() {
				if err := d.addChanges(packedFor, run); err != nil {
					return fmt.Errorf("finding the partition of rows of version %d: %w", entry.Version, err)
				}
				continue
			}
			group, err := packedFor.GroupOf(run)
			if err != nil {
				return fmt.Errorf("finding the partition of rows of version %d: %w", entry.Version, err)
			}
			f := d.fileFor(packedFor, group, run)
			f.Parts = append(f.Parts, run)
			d.values += count * int64(f.columns.Leaves)
			f.lineage.Add(datafile.CommitRef{Version: entry.Version, Position: commit.Position}, count)
		}
	}
	return nil
}

// shapeOf keeps rows in the schema and spec that they came with. Readers find their columns by id.
func (d *draft) shapeOf(commit batch.CommitRows) shape {
	key := [2]int{d.table.Schemas.LastExtending(commit.SchemaID), commit.SpecID}
	if d.shapes[key].table == nil {
		t := d.table.ForRows(commit.SchemaID, commit.SpecID)
		d.shapes[key] = shape{t, rows.NewSplitter(t)}
	}
	return d.shapes[key]
}

// fileFor finds the file for a run, and counts the columns that it brings there. Only in a very wide table can a partition need several.
func (d *draft) fileFor(packedFor shape, group *rows.Group, run packed.Reader) *file {
	f, layout := d.open[group], packedFor.Layout()
	if f == nil || layout.Leaves > rowcost.MaxFileColumns && f.columns.With(run).Leaves > rowcost.MaxFileColumns {
		f = &file{RowFile: transact.RowFile{Partition: group.Partition, Under: packedFor.table}, columns: packed.NewColumnSet(layout)}
		d.open[group] = f
		d.all = append(d.all, f)
	} else {
		d.chunks -= f.columns.Leaves
	}
	f.columns.Add(run)
	d.chunks += f.columns.Leaves
	return f
}

func (d *draft) files() []*transact.RowFile {
	var files []*transact.RowFile
	for _, f := range d.all {
		if len(f.Parts) > 0 {
			f.Lineage = f.lineage.Lineage
			files = append(files, &f.RowFile)
		}
	}
	return files
}
