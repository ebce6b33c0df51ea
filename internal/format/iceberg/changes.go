package iceberg

import (
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// changeReader sums up what a request's snapshots do.
type changeReader struct {
	manifestReader
	added   []datafile.File
	removed []string
	deletes []datafile.DeleteFile
}

// Parent is the snapshot that a request builds on.
type Parent struct {
	// Version is the last of the table that it has whole.
	Version int64
	// Files is -1 if their number is not known.
	Files int64
}

// ReadChange reads from a request's manifests the files that it adds and removes.
func (c *Codec) ReadChange(r *Commit, parent Parent, get Getter) (txlog.Change, error) {
	reader := changeReader{manifestReader: manifestReader{Codec: c, get: get, whose: "the commit", advice: "split it"}}
	var files int64
	for _, snapshot := range r.snapshots {
		var err error
		if files, err = reader.readSnapshot(snapshot); err != nil {
			return txlog.Change{}, err
		}
	}
	if len(r.snapshots) > 1 && slices.ContainsFunc(reader.deletes, func(f datafile.DeleteFile) bool { return f.EqualityIDs != nil }) {
		return txlog.Change{}, fault.Invalidf("a snapshot with equality deletes must come alone")
	}
	change := txlog.Change{Base: &txlog.Base{Version: parent.Version, Manifests: reader.manifests}, DeleteFiles: reader.deletes}
	for _, file := range reader.deletes {
		change.Base.Manifests = append(change.Base.Manifests, file.Path)
	}
	removed := map[string]bool{}
	for _, path := range reader.removed {
		removed[path] = true
	}
	for _, file := range reader.added {
		if !removed[file.Path] {
			change.Add = append(change.Add, file)
		}
		delete(removed, file.Path)
	}
	change.Remove = slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(reader.removed, func(path string) bool { return !removed[path] }))))
	if parent.Files >= 0 && files != parent.Files+int64(len(change.Add)-len(change.Remove)) {
		return change, fault.Invalidf("the new snapshot has %d files, which is not what its manifests add to and delete from the %d of its parent", files, parent.Files)
	}
	return change, r.describe(&change)
}

// readSnapshot returns how many files the snapshot has in all.
func (r *changeReader) readSnapshot(snapshot wireSnapshot) (files int64, err error) {
	list, err := r.readList(snapshot.List)
	if err != nil {
		return 0, err
	}
	for _, manifest := range list {
		if manifest.ManifestContent() == ice.ManifestContentData {
			files += int64(manifest.AddedDataFiles()) + int64(manifest.ExistingDataFiles())
		}
		switch {
		case manifest.SnapshotID() != snapshot.ID:
		case manifest.AddedDataFiles() != 0 || manifest.DeletedDataFiles() != 0:
			err = r.eachEntry(manifest, r.take)
		case strings.HasSuffix(manifest.FilePath(), ".avro"):
			_, err = r.own(manifest.FilePath()) // it only carries files on, and must go with the others
		}
		if err != nil {
			return 0, err
		}
	}
	return files, nil
}

func (r *changeReader) take(entry ice.ManifestEntry) error {
	if max(len(r.added), len(r.removed), len(r.deletes)) > table.MaxItems {
		return fault.Invalidf("the commit adds or removes more than %d files: split it, or remove whole partitions through Weir's own API", table.MaxItems)
	}
	isData := entry.DataFile().ContentType() == ice.EntryContentData
	switch {
	case !isData && entry.Status() == ice.EntryStatusADDED:
		file, err := r.deleteFile(entry.DataFile())
		r.deletes = append(r.deletes, file)
		return err
	case !isData:
		// A client drops delete files only with their data files, or for others that have the same rows.
	case entry.Status() == ice.EntryStatusADDED:
		file, err := r.file(entry.DataFile())
		file.Stats = r.stats(entry.DataFile())
		r.added = append(r.added, file)
		return err
	case entry.Status() == ice.EntryStatusDELETED:
		path, err := PathOf(r.table, entry.DataFile().FilePath())
		r.removed = append(r.removed, path)
		return err
	}
	return nil
}
