package iceberg

import (
	"encoding/json"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
	"github.com/weir/weir/internal/model/txlog"
)

// This file reads the files of a table that another catalog has written.

// Origin is what decides, besides the partition, whether a delete file applies to a data file.
type Origin struct {
	// Sequence is the file's data sequence number, and SpecID that of the source's spec.
	Sequence int64
	SpecID   int
}

// Contents are the live files of a Source, as one change.
type Contents struct {
	txlog.Change
	// Origins has those of the data files and the delete files, by path.
	Origins map[string]Origin
}

// contentsReader gathers them.
type contentsReader struct {
	manifestReader
	Contents
}

// ReadContents reads all manifests of a source's current snapshot. The codec is that of a table with its Definition.
func (c *Codec) ReadContents(s *Source, get Getter) (Contents, error) {
	if s.snapshot == nil {
		return Contents{}, nil
	}
	r := contentsReader{
		manifestReader{Codec: c, get: get, whose: "the table", advice: "rewrite its manifests first"},
		Contents{Change: txlog.Change{Base: &txlog.Base{}}, Origins: map[string]Origin{}},
	}
	list, err := r.readList(s.snapshot.List)
	for i := 0; i < len(list) && err == nil; i++ {
		err = r.readManifest(s, list[i])
	}
	if err != nil {
		return Contents{}, err
	}
	whole := Commit{Replaces: true, snapshots: []wireSnapshot{*s.snapshot}}
	err = whole.describe(&r.Change)
	return r.Contents, err
}

func (r *contentsReader) readManifest(s *Source, manifest ice.ManifestFile) error {
	specID, before := int(manifest.PartitionSpecID()), len(r.Origins)
	_, specErr := s.specFields(&r.table.Settings, specID)
	err := r.eachEntry(manifest, func(entry ice.ManifestEntry) error {
		switch {
		case entry.Status() == ice.EntryStatusDELETED:
			return nil
		case specErr != nil:
			return fault.Invalidf("%.300q must be rewritten first, since %s", entry.DataFile().FilePath(), fault.From(specErr).Detail)
		}
		return r.take(entry.DataFile(), Origin{entry.SequenceNum(), specID})
	})
	// Avro that is cut off after a block reads as if it were whole.
	found, listed := len(r.Origins)-before, int(manifest.AddedDataFiles())+int(manifest.ExistingDataFiles())
	if err == nil && found < listed {
		return fault.Invalidf("%.300q has %d live files, and its manifest list says %d", manifest.FilePath(), found, listed)
	}
	return err
}

func (r *contentsReader) take(given ice.DataFile, origin Origin) (err error) {
	var file datafile.DeleteFile
	if given.ContentType() == ice.EntryContentData {
		file.File, err = r.file(given)
		r.Add = append(r.Add, file.File)
	} else {
		file, err = r.deleteFile(given)
		r.DeleteFiles = append(r.DeleteFiles, file)
	}
	_, isRepeat := r.Origins[file.Path]
	switch {
	case err != nil:
		return err
	case isRepeat:
		return fault.Invalidf("the table lists %q twice", file.Path)
	case origin.Sequence < 0:
		return fault.Invalidf("%q has no sequence number", file.Path)
	case max(len(r.Add), len(r.DeleteFiles)) > table.MaxItems:
		return fault.Invalidf("the table has more than %d data files or delete files: compact it first", table.MaxItems)
	}
	r.Origins[file.Path] = origin
	return nil
}

// CheckFiles refuses checked files that the table would read in another way than the source does.
func (s *Source) CheckFiles(t *table.Table, files []datafile.File) error {
	var mapping []mappedField
	_ = json.Unmarshal([]byte(s.metadata.Properties[nameMappingKey]), &mapping) // without one, every field is unmapped
	unmapped, widened := firstUnmapped(t.Schemas.AllFields(t.Schema), mapping), t.Schemas.FormerTypes(t.Schema)
	for _, file := range files {
		if file.Traits&datafile.HasIDs == 0 && unmapped != "" {
			return fault.Invalidf("%q has no field ids, and the table's %s does not give the field %.80q its own name", file.Path, nameMappingKey, unmapped)
		}
		for _, field := range t.Specs[t.SpecOf(file.Partition.Values())].Fields {
			if widened[field.SourceID] != nil && field.Kind != transform.Bucket {
				return fault.Invalidf("the column of the partition field %.80q has been widened, and some files have its earlier type: rewrite them first", field.CatalogName)
			}
		}
	}
	return nil
}

// firstUnmapped names a field that a name mapping does not find by its name, or is empty.
func firstUnmapped(columns schema.Schema, mapping []mappedField) string {
	for _, column := range columns {
		at := slices.IndexFunc(mapping, func(m mappedField) bool { return slices.Contains(m.Names, column.Name) })
		if at < 0 || mapping[at].ID != column.ID {
			return column.Name
		}
		inner := firstUnmapped(column.Type.Fields, mapping[at].Fields)
		if inner != "" {
			return column.Name + "." + inner
		}
	}
	return ""
}
