package iceberg

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	ice "github.com/apache/iceberg-go"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// appendOfOneFile returns the list and the manifest of a snapshot, and what reads such a pair as a client's.
func appendOfOneFile(t testing.TB) (list, manifest []byte, read func(list, manifest []byte) error) {
	t.Helper()
	target := &table.Table{Location: objectkey.Location{Bucket: "bucket", Key: "events/"}}
	target.Schema = schema.Schema{{Name: "id", Type: schema.Named("long")}}.WithIDs(nil)
	codec, err := NewCodec(target)
	if err != nil {
		t.Fatal(err)
	}
	by := &Snapshot{ID: 1, Sequence: 1}
	entry, entryErr := codec.Added(&datafile.File{Path: "a.parquet", Rows: 1, Size: 100}, by)
	manifest, _, manifestErr := codec.WriteManifest([]Entry{entry}, by)
	listed := ice.NewManifestFile(formatVersion, url(target, "manifest.avro"), int64(len(manifest)), 0, by.ID).AddedFiles(1).Build()
	var out bytes.Buffer
	listErr := ice.WriteManifestList(formatVersion, &out, by.ID, nil, &by.Sequence, 0, []ice.ManifestFile{listed})
	list = out.Bytes()
	commit := &Commit{snapshots: []wireSnapshot{{ID: by.ID, List: url(target, "list.avro")}}}
	read = func(list, manifest []byte) error {
		_, err := codec.ReadChange(commit, Parent{}, func(path string, _ int64) ([]byte, error) {
			if path == "list.avro" {
				return list, nil
			}
			return manifest, nil
		})
		return err
	}
	if err := errors.Join(entryErr, manifestErr, listErr, read(list, manifest)); err != nil {
		t.Fatal(err)
	}
	return list, manifest, read
}

func TestAManifestOfAnotherSchemaIsRefused(t *testing.T) {
	list, manifest, read := appendOfOneFile(t)
	err := read(list, bytes.ReplaceAll(manifest, []byte(`"data_file"`), []byte(`"data_fill"`)))
	if !fault.Is(err, fault.InvalidRequest) || !strings.Contains(err.Error(), "manifest.avro") {
		t.Errorf("got %v, want a refusal that names the manifest", err)
	}
}

func FuzzManifests(f *testing.F) {
	list, manifest, read := appendOfOneFile(f)
	f.Add(list, manifest)
	f.Fuzz(func(t *testing.T, list, manifest []byte) {
		if err := read(list, manifest); err != nil && !fault.Is(err, fault.InvalidRequest) {
			t.Errorf("got %v, want a refusal", err)
		}
	})
}
