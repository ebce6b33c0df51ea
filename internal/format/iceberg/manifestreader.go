package iceberg

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/weir/weir/internal/model/fault"
)

// A client's manifests are untrusted, so one request may make Weir read no more than this.
const (
	maxManifests     = 1000
	maxManifestBytes = 64 << 20
	maxEntries       = 1_000_000
)

// Getter reads the object at a path below the table's location. One over maxBytes is a fault.TooLarge.
type Getter func(path string, maxBytes int64) ([]byte, error)

// manifestReader reads the manifests that other programs have written.
type manifestReader struct {
	*Codec
	get Getter
	// whose and advice go into the refusal of too much.
	whose, advice      string
	bytesRead, entries int
	manifests          []string
}

// own notes a manifest or list of the client's, and returns its path.
func (r *manifestReader) own(objectURL string) (string, error) {
	if len(r.manifests) == maxManifests {
		return "", fault.Invalidf("%s has more than %d manifests of its own: %s", r.whose, maxManifests, r.advice)
	}
	path, err := PathOf(r.table, objectURL)
	r.manifests = append(r.manifests, path)
	return path, err
}

func (r *manifestReader) read(objectURL string) ([]byte, error) {
	path, err := r.own(objectURL)
	if err != nil {
		return nil, err
	}
	data, err := r.get(path, int64(maxManifestBytes-r.bytesRead))
	if fault.Is(err, fault.TooLarge) {
		return nil, fault.Invalidf("%s's manifests have more than %d bytes: %s", r.whose, maxManifestBytes, r.advice)
	}
	r.bytesRead += len(data)
	return data, err
}

func (r *manifestReader) readList(objectURL string) (list []ice.ManifestFile, err error) {
	defer refusePanic(objectURL, &err)
	data, err := r.read(objectURL)
	if err != nil {
		return nil, err
	}
	if err := checkInflation(data); err != nil {
		return nil, unreadable(objectURL, err)
	}
	if list, err = ice.ReadManifestList(bytes.NewReader(data)); err != nil {
		return nil, unreadable(objectURL, err)
	}
	if slices.ContainsFunc(list, func(m ice.ManifestFile) bool { return m.Version() > formatVersion }) {
		return nil, errVersion
	}
	return list, nil
}

func (r *manifestReader) eachEntry(manifest ice.ManifestFile, take func(ice.ManifestEntry) error) (err error) {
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
		r.entries++
		if r.entries > maxEntries {
			return fault.Invalidf("%s's manifests have more than %d entries: %s", r.whose, maxEntries, r.advice)
		}
		if err := take(entry); err != nil {
			return err
		}
	}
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
