package iceberg

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// A client's manifests are untrusted, so one request may make Weir read no more than this.
const (
	maxManifests     = 1000
	maxManifestBytes = 64 << 20
	maxEntries       = 1_000_000
)

// Getter reads the object at a path below the table's location. One over maxBytes is a fault.TooLarge.
type Getter func(path string, maxBytes int64) ([]byte, error)

// changeReader sums up what a request's snapshots do.
type changeReader struct {
	*Codec
	get                Getter
	bytesRead, entries int
	manifests          []string
	added              []datafile.File
	removed            []string
	deletes            []datafile.DeleteFile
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
	reader := changeReader{Codec: c, get: get}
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

// own notes a manifest or list of the client's, and returns its path.
func (r *changeReader) own(objectURL string) (string, error) {
	if len(r.manifests) == maxManifests {
		return "", fault.Invalidf("the commit has more than %d manifests of its own: split it", maxManifests)
	}
	path, err := PathOf(r.table, objectURL)
	r.manifests = append(r.manifests, path)
	return path, err
}

func (r *changeReader) read(objectURL string) ([]byte, error) {
	path, err := r.own(objectURL)
	if err != nil {
		return nil, err
	}
	data, err := r.get(path, int64(maxManifestBytes-r.bytesRead))
	if fault.Is(err, fault.TooLarge) {
		return nil, fault.Invalidf("the commit's manifests have more than %d bytes: split it", maxManifestBytes)
	}
	r.bytesRead += len(data)
	return data, err
}

// readSnapshot returns how many files the snapshot has in all.
func (r *changeReader) readSnapshot(snapshot wireSnapshot) (files int64, err error) {
	defer refusePanic(snapshot.List, &err)
	data, err := r.read(snapshot.List)
	if err != nil {
		return 0, err
	}
	if err := checkInflation(data); err != nil {
		return 0, unreadable(snapshot.List, err)
	}
	list, err := ice.ReadManifestList(bytes.NewReader(data))
	if err != nil {
		return 0, unreadable(snapshot.List, err)
	}
	for _, manifest := range list {
		if manifest.Version() > formatVersion {
			return 0, errVersion
		}
		if manifest.ManifestContent() == ice.ManifestContentData {
			files += int64(manifest.AddedDataFiles()) + int64(manifest.ExistingDataFiles())
		}
		switch {
		case manifest.SnapshotID() != snapshot.ID:
		case manifest.AddedDataFiles() != 0 || manifest.DeletedDataFiles() != 0:
			err = r.readManifest(manifest)
		case strings.HasSuffix(manifest.FilePath(), ".avro"):
			_, err = r.own(manifest.FilePath()) // it only carries files on, and must go with the others
		}
		if err != nil {
			return 0, err
		}
	}
	return files, nil
}

func unreadable(objectURL string, cause error) error {
	return fault.Invalidf("%.300q cannot be read as Iceberg's Avro: %.200v", objectURL, cause)
}

// refusePanic is to be deferred. The library panics on Avro whose schema is not Iceberg's.
func refusePanic(objectURL string, err *error) {
	cause := recover()
	if cause != nil {
		*err = unreadable(objectURL, fmt.Errorf("it is damaged, or has another schema: %v", cause))
	}
}

func (r *changeReader) readManifest(manifest ice.ManifestFile) (err error) {
	defer refusePanic(manifest.FilePath(), &err)
	data, err := r.read(manifest.FilePath())
	if err != nil {
		return err
	}
	reader, err := ice.NewManifestReader(manifest, bytes.NewReader(data))
	if err != nil {
		return unreadable(manifest.FilePath(), err)
	}
	defer func() { _ = reader.Close() }()
	for {
		entry, err := reader.ReadEntry()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return unreadable(manifest.FilePath(), err)
		}
		if err := r.take(entry); err != nil {
			return err
		}
	}
}

func (r *changeReader) take(entry ice.ManifestEntry) error {
	r.entries++
	if r.entries > maxEntries || max(len(r.added), len(r.removed), len(r.deletes)) > table.MaxItems {
		return fault.Invalidf("the commit adds or removes more than %d files, or its manifests have more than %d entries: "+
			"split it, or remove whole partitions through Weir's own API", table.MaxItems, maxEntries)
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
