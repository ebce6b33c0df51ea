package readers

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/trinotest"
	"github.com/weir/weir/internal/test/weirtest"
)

var rowFormats = map[string]string{"json": api.FormatJSON, "csv": api.FormatCSV, "arrow": api.FormatArrow}

// appendTypes makes a table for each format, and sends it the rows of write_types.
func (l *lake) appendTypes(partitionBy string) {
	l.t.Helper()
	l.put("model", l.write("write_types"))
	deltatest.Await(l.env, "model")
	folder := l.write("write_formats")
	for name, format := range rowFormats {
		l.Create(name, fmt.Sprintf(`{"schema": %s, "partitionBy": [%s]}`, weirtest.JSON(l.Table("model").Schema), partitionBy))
		data, err := os.ReadFile(filepath.Join(folder, name))
		weirtest.Must(l.t, err)
		for range 2 {
			_, err = l.Conn.AppendRows(l.t.Context(), name, api.Rows{Data: data, Format: format})
			weirtest.Must(l.t, err)
			deltatest.Await(l.env, name)
		}
	}
}

func TestEachFormatGivesTheSameTable(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.appendTypes(`"string", "hour(timestamp)", "truncate(1, binary)"`)
	for name := range rowFormats {
		l.call("want_same", l.Table(name).Location, l.Table("model").Location)
	}
	l.wantRows("json", "2 * expected_types()")
	l.compact("json", 3)
	l.wantRows("json", "2 * expected_types()")
}

func trinoReadsRows(l *lake, trino *trinotest.Server) {
	l.appendTypes(`"day(timestamp)"`)
	read := func(name string) string {
		return trino.Query(l.t, "SELECT * FROM "+trino.Register(l.env, name)+" ORDER BY id")
	}
	want := read("model")
	for name := range rowFormats {
		weirtest.Equal(l.t, name, read(name), want)
	}
	name := trino.Register(l.env, "csv")
	for _, c := range typed {
		wantFilters(l, trino, name, c.column, c.low, c.high)
	}
}
