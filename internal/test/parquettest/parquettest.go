// Package parquettest has the helpers that the tests of the Parquet packages share.
package parquettest

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/schema"
)

// Failer is what testing.TB and rapid.T share.
type Failer interface {
	Helper()
	Fatal(args ...any)
}

func Must(t Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func MemoryInput(name string, data []byte) parquet.Input {
	return parquet.Input{Name: name, Size: int64(len(data)), Open: func(context.Context) (parquet.Source, error) {
		return memorySource{bytes.NewReader(data)}, nil
	}}
}

func SampleFile(t testing.TB, firstID int64, rows int) []byte {
	t.Helper()
	var data bytes.Buffer
	Must(t, sample.Write(&data, firstID, rows))
	return data.Bytes()
}

func ParseSchema(t testing.TB, text string) schema.Schema {
	t.Helper()
	var s schema.Schema
	Must(t, json.Unmarshal([]byte(text), &s))
	return s
}

func WideSchema(columns int) (wide schema.Schema) {
	for i := range columns {
		wide = append(wide, schema.Field{Name: fmt.Sprint("c", i), Type: schema.Named("long")})
	}
	return wide.WithIDs(nil)
}

func SameColumn(a, b schema.Field) bool {
	return a.Name == b.Name && a.Type.String() == b.Type.String()
}

func WantNamed(t *testing.T, err error, columns ...string) {
	t.Helper()
	for _, column := range columns {
		if err == nil || !strings.Contains(err.Error(), `"`+column+`"`) {
			t.Errorf("got %v, want an error that names %q", err, column)
		}
	}
}

type memorySource struct{ *bytes.Reader }

func (memorySource) Close() error { return nil }
