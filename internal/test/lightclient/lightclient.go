// Package lightclient speaks just enough Iceberg to append and to list files, for tests and benchmarks that need many
// commits or every answer.
package lightclient

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/objects"
)

// Loaded is the catalog's answer about a table.
type Loaded struct {
	Location string `json:"metadata-location"`
	Metadata struct {
		Current   int64      `json:"current-snapshot-id"`
		Snapshots []Snapshot `json:"snapshots"`
	} `json:"metadata"`
}

// Snapshot is one of a loaded table's.
type Snapshot struct {
	ID      int64             `json:"snapshot-id"`
	Parent  int64             `json:"parent-snapshot-id,omitzero"`
	List    string            `json:"manifest-list"`
	Summary map[string]string `json:"summary"`
}

// Parse reads an answer.
func Parse(body []byte) (loaded Loaded, err error) {
	err = json.Unmarshal(body, &loaded)
	return loaded, err
}

// Current returns the snapshot of main, which is the zero one for an empty table.
func (l Loaded) Current() Snapshot {
	for _, s := range l.Metadata.Snapshots {
		if s.ID == l.Metadata.Current {
			return s
		}
	}
	return Snapshot{}
}

// Route is a table's in the catalog.
func Route(name string) string {
	namespace, base := ident.SplitName(name)
	return "/iceberg/v1/namespaces/" + namespace + "/tables/" + base
}

// Client works on one table.
type Client struct {
	Objects *objects.Store
	Table   *table.Table
}

// Append writes the manifests of a snapshot that adds files to a base, and returns the body that commits it.
func (c Client) Append(ctx context.Context, base Snapshot, summary map[string]string, files ...datafile.File) (string, error) {
	next := Snapshot{ID: rand.Int64N(1<<62) + 1, Parent: base.ID, Summary: map[string]string{"operation": "append"}}
	for key, value := range summary {
		next.Summary[key] = value
	}
	manifests, err := c.manifests(ctx, base)
	if err != nil {
		return "", err
	}
	own, err := c.writeManifest(ctx, next.ID, files)
	if err != nil {
		return "", err
	}
	var list bytes.Buffer
	if err := ice.WriteManifestList(2, &list, next.ID, nil, new(int64(1)), 0, append(manifests, own)); err != nil {
		return "", err
	}
	at := c.Table.Location.Join(fmt.Sprintf("metadata/snap-%d.avro", next.ID))
	next.List = at.String()
	snapshot, err := json.Marshal(next)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(`{"requirements": [{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": %d}], "updates": [
		{"action": "add-snapshot", "snapshot": %s}, {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": %d}]}`,
		base.ID, snapshot, next.ID), c.Objects.Put(ctx, at, list.Bytes())
}

func (c Client) writeManifest(ctx context.Context, snapshotID int64, files []datafile.File) (ice.ManifestFile, error) {
	codec, err := iceberg.NewCodec(c.Table)
	if err != nil {
		return nil, err
	}
	by := &iceberg.Snapshot{ID: snapshotID, Sequence: 1}
	entries := make([]iceberg.Entry, len(files))
	for i := range files {
		if entries[i], err = codec.Added(&files[i], by); err != nil {
			return nil, err
		}
	}
	data, _, err := codec.WriteManifest(entries, by)
	if err != nil {
		return nil, err
	}
	at := c.Table.Location.Join(fmt.Sprintf("metadata/%d-m.avro", snapshotID))
	manifest := ice.NewManifestFile(2, at.String(), int64(len(data)), 0, snapshotID).AddedFiles(int32(len(files))).Build()
	return manifest, c.Objects.Put(ctx, at, data)
}

func (c Client) read(ctx context.Context, url string) (*bytes.Reader, error) {
	data, err := c.Objects.Get(ctx, c.Table.Location.Join(c.path(url)), 1<<30)
	return bytes.NewReader(data), err
}

func (c Client) path(url string) string { return strings.TrimPrefix(url, c.Table.Location.String()) }

func (c Client) manifests(ctx context.Context, s Snapshot) ([]ice.ManifestFile, error) {
	if s.List == "" {
		return nil, nil
	}
	list, err := c.read(ctx, s.List)
	if err != nil {
		return nil, err
	}
	return ice.ReadManifestList(list)
}

// Paths lists the data files of a snapshot.
func (c Client) Paths(ctx context.Context, s Snapshot) (paths []string, err error) {
	manifests, err := c.manifests(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, manifest := range manifests {
		data, err := c.read(ctx, manifest.FilePath())
		if err != nil {
			return nil, err
		}
		entries, err := ice.ReadManifest(manifest, data, true)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			paths = append(paths, c.path(entry.DataFile().FilePath()))
		}
	}
	return paths, nil
}
