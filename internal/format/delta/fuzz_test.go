package delta

import (
	"bytes"
	"errors"
	"testing"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

func readCheckpoint(t testing.TB, data []byte) (*Source, error) {
	return ReadSource(t.Context(), []string{CheckpointName(1)}, func(string) ([]byte, error) { return data, nil })
}

func FuzzCheckpoint(f *testing.F) {
	target := &table.Table{}
	target.Schema = schema.Schema{{Name: "id", Type: schema.Named("long")}}.WithIDs(nil)
	var seed bytes.Buffer
	out, err := NewEncoder(target, Step{ColumnsAfter: []int64{0}, Codec: "none"}).NewCheckpoint(&seed)
	if err != nil {
		f.Fatal(err)
	}
	addErr := out.Add(&datafile.Live{File: datafile.File{Path: "a.parquet", Size: 1, Rows: 1, Partition: datafile.Unpartitioned}})
	_, closeErr := out.Close()
	_, readErr := readCheckpoint(f, seed.Bytes())
	if err := errors.Join(addErr, closeErr, readErr); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		source, err := readCheckpoint(t, data)
		if (source == nil) == (err == nil) {
			t.Errorf("got %v and %v, want a table or an error", source, err)
		}
	})
}
