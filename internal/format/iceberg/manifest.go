package iceberg

import (
	"bytes"
	"path"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
)

// Manifest is the record of one that Weir has written: all that a manifest list says of it, and where its files lie.
type Manifest struct {
	// Name is that in Folder.
	Name   string `json:"name"`
	SpecID int    `json:"specId,omitzero"`
	// Deletes is set if its files are position deletes.
	Deletes     bool               `json:"deletes,omitzero"`
	Bytes       int64              `json:"bytes"`
	SnapshotID  int64              `json:"snapshotId"`
	Sequence    int64              `json:"sequence"`
	MinSequence int64              `json:"minSequence"`
	Added       Count              `json:"added,omitzero"`
	Existing    Count              `json:"existing,omitzero"`
	Deleted     Count              `json:"deleted,omitzero"`
	Partitions  []ice.FieldSummary `json:"partitions,omitempty"`
	FirstPath   string             `json:"firstPath"`
	LastPath    string             `json:"lastPath"`
	// FirstVersion and LastVersion bound those that added its files.
	FirstVersion int64 `json:"firstVersion"`
	LastVersion  int64 `json:"lastVersion"`
}

// Count counts a manifest's entries of one status.
type Count struct {
	Files int32 `json:"files"`
	Rows  int64 `json:"rows"`
}

// Live counts the files that the manifest keeps in the table.
func (m *Manifest) Live() int { return int(m.Added.Files + m.Existing.Files) }

func (m *Manifest) content() ice.ManifestContent {
	if m.Deletes {
		return ice.ManifestContentDeletes
	}
	return ice.ManifestContentData
}

// WriteManifest encodes some entries of one spec and kind for a snapshot. The record that it returns lacks the name and the versions.
func (c *Codec) WriteManifest(entries []Entry, by *Snapshot) ([]byte, Manifest, error) {
	var out bytes.Buffer
	record := Manifest{SpecID: entries[0].SpecID, Deletes: entries[0].Deletes, SnapshotID: by.ID, Sequence: by.Sequence, MinSequence: by.Sequence}
	w, err := ice.NewManifestWriter(formatVersion, &out, c.specs[record.SpecID].spec, c.schema, by.ID, ice.WithManifestWriterContent(record.content()))
	if err != nil {
		return nil, Manifest{}, err
	}
	for _, e := range entries {
		write := w.Add
		switch e.status {
		case ice.EntryStatusEXISTING:
			write = w.Existing
			record.MinSequence = min(record.MinSequence, e.sequence)
		case ice.EntryStatusDELETED:
			write = w.Delete
		}
		if err := write(ice.NewManifestEntry(e.status, &e.snapshotID, &e.sequence, &e.sequence, e.data)); err != nil {
			return nil, Manifest{}, err
		}
	}
	file, err := w.ToManifestFile("", 0, ice.WithManifestFileContent(record.content()))
	if err != nil {
		return nil, Manifest{}, err
	}
	record.Bytes = int64(out.Len())
	record.Added = Count{file.AddedDataFiles(), file.AddedRows()}
	record.Existing = Count{file.ExistingDataFiles(), file.ExistingRows()}
	record.Deleted = Count{file.DeletedDataFiles(), file.DeletedRows()}
	record.Partitions = file.Partitions()
	record.FirstPath = slices.MinFunc(entries, comparePaths).Path
	record.LastPath = slices.MaxFunc(entries, comparePaths).Path
	return out.Bytes(), record, nil
}

func (c *Codec) manifestFile(m *Manifest) ice.ManifestFile {
	return ice.NewManifestFile(formatVersion, url(c.table, Folder+m.Name), m.Bytes, int32(m.SpecID), m.SnapshotID).SequenceNum(m.Sequence, m.MinSequence).
		AddedFiles(m.Added.Files).AddedRows(m.Added.Rows).ExistingFiles(m.Existing.Files).ExistingRows(m.Existing.Rows).
		DeletedFiles(m.Deleted.Files).DeletedRows(m.Deleted.Rows).Partitions(m.Partitions).Content(m.content()).Build()
}

// ReadManifest returns the live entries of one that Weir has written.
func (c *Codec) ReadManifest(m *Manifest, data []byte) ([]Entry, error) {
	read, err := ice.ReadManifest(c.manifestFile(m), bytes.NewReader(data), true)
	entries := make([]Entry, len(read))
	location := c.table.Location.String()
	for i, e := range read {
		file := e.DataFile()
		path := file.FilePath()
		if m.Deletes {
			path = string(file.LowerBoundValues()[pathFieldID])
		}
		entries[i] = Entry{
			Path: strings.TrimPrefix(path, location), Deletes: m.Deletes, Rows: file.Count(), Size: file.FileSizeBytes(), SpecID: m.SpecID,
			status: e.Status(), snapshotID: e.SnapshotID(), sequence: e.SequenceNum(), data: file,
		}
	}
	return entries, err
}

// WriteList encodes a snapshot's manifest list.
func (c *Codec) WriteList(s *Snapshot, manifests []Manifest) ([]byte, error) {
	files := make([]ice.ManifestFile, len(manifests))
	for i := range manifests {
		files[len(files)-1-i] = c.manifestFile(&manifests[i]) // the newest first, as other writers have it
	}
	var parent *int64
	if s.Parent != 0 {
		parent = &s.Parent
	}
	var out bytes.Buffer
	err := ice.WriteManifestList(formatVersion, &out, s.ID, parent, &s.Sequence, 0, files)
	return out.Bytes(), err
}

// ManifestsIn names those of a list that Weir has written.
func ManifestsIn(list []byte) (names []string, err error) {
	files, err := ice.ReadManifestList(bytes.NewReader(list))
	for _, file := range files {
		names = append(names, path.Base(file.FilePath()))
	}
	return names, err
}
