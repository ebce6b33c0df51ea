package put

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// columns reads "name type" pairs.
func columns(pairs ...string) (list schema.Schema) {
	for _, pair := range pairs {
		name, kind, _ := strings.Cut(pair, " ")
		list = append(list, schema.Field{Name: name, Type: schema.Named(kind)})
	}
	return list
}

func described(path string, pairs ...string) *file {
	f := newFile(path, parquet.Input{Name: path})
	f.found.Schema = columns(pairs...)
	return f
}

func TestPartitionTypesAreInferredOnlyWhereNothingIsLost(t *testing.T) {
	for values, want := range map[string]string{
		"2001-01-01 2001-12-31":                 "date",
		"2001-01-01 __HIVE_DEFAULT_PARTITION__": "date",
		"2001-01-01 2001-02-30":                 "string",
		"2001-01-01 7":                          "string",
		"0 -12 9223372036854775807":             "long",
		"1 007":                                 "string",
		"+1":                                    "string",
		"-0":                                    "string",
		"9223372036854775808":                   "string",
		"1.5":                                   "string",
		"__HIVE_DEFAULT_PARTITION__":            "string",
	} {
		var files []*file
		for value := range strings.FieldsSeq(values) {
			files = append(files, described("k="+value+"/a.parquet"))
		}
		if got := inferType("k", files); got.Name() != want {
			t.Errorf("%s: got %v, want %s", values, got, want)
		}
	}
}

func TestFit(t *testing.T) {
	existing := table.Table{Settings: table.Settings{Schema: columns("day date", "n integer").WithIDs(nil), PartitionBy: []string{"day"}}}
	for name, c := range map[string]struct {
		table table.Table
		files []*file
		want  schema.Schema
		fault string
	}{
		"a new table has the union of the files, then the folders": {
			files: []*file{described("k=1/a", "n integer"), described("k=2/b", "s string", "n long")},
			want:  columns("n long", "s string", "k long"),
		},
		"a column of both file and folder keeps the file's type": {
			files: []*file{described("k=1/a", "k short", "n long")},
			want:  columns("k short", "n long"),
		},
		"a folder must parse as the file's type": {
			files: []*file{described("k=x/a", "k short", "n long")}, fault: `k=x/a: its partition value "x"`,
		},
		"files must agree": {
			files: []*file{described("a", "n long"), described("b", "n string")}, fault: "b does not agree",
		},
		"folders must agree": {
			files: []*file{described("k=1/a", "n long"), described("z", "n long")}, fault: "z: it lies in no folder k=",
		},
		"new columns are appended": {
			table: existing, files: []*file{described("day=2001-01-01/a", "s string", "n short", "day date")},
			want: columns("day date", "n integer", "s string"),
		},
		"a table's column is never widened": {
			table: existing, files: []*file{described("day=2001-01-01/a", "n long")}, fault: `column "n" is long in the file`,
		},
		"a column of no type takes that of later files, or else is a string": {
			files: []*file{described("a", "n void", "s void"), described("b", "n double")}, want: columns("n double", "s string"),
		},
		"two spellings never become one value": {
			files: []*file{described("k=01/a", "k short", "n long"), described("k=1/b", "n long")}, fault: "k=01 and k=1",
		},
		"a padded month is a number": {
			files: []*file{described("k=01/a", "k short", "n long"), described("k=02/b", "n long")}, want: columns("k short", "n long"),
		},
		"a folder's value is never dropped": {
			table: existing, files: []*file{described("day=2001-01-01/hour=1/a", "n integer")}, fault: "would be lost",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := fit(c.table, c.table.Schema != nil, nil, c.files)
			if c.fault != "" {
				if err == nil || !strings.Contains(err.Error(), c.fault) {
					t.Errorf("got %v, want %q", err, c.fault)
				}
			} else if err != nil || schema.StructOf(got.Schema).String() != schema.StructOf(c.want).String() {
				t.Errorf("got %v, %v, want %v", got.Schema, err, c.want)
			}
		})
	}
}
