package iceberg

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

func TestOnlyEnginesFilesAreTakenForTheirs(t *testing.T) {
	const id = "0b8c21f4-53f0-4c1e-9a57-8d1f6e2b7c90"
	owner := table.New("t", objectkey.Location{Bucket: "b", Key: "t/"}, table.DefaultSettings())
	owner.Catalog.Statistics.Columns = &table.StatisticsFile{URL: "s3://b/t/metadata/2-" + id + ".stats"}
	for path, want := range map[string]bool{
		"data/00000-0-" + id + ".parquet":                                     true,
		"data/day=1/00000-5-" + id + "-0-00001.parquet":                       true,
		"appenders/a/metadata/snap-1-1-" + id + ".avro":                       true,
		"metadata/7c2c309f32a7b7631e94e07fda1a79bd-cbc3-00000-0-1-00001.avro": true,
		"metadata/1-" + id + ".stats":                                         true,
		"metadata/2-" + id + ".stats":                                         false,
		"metadata/00001-" + id + ".metadata.json":                             false,
		"data/mine.parquet":                                                   false,
		"data/" + id + "/mine.parquet":                                        false,
		"appenders/a/" + id + ".parquet":                                      false,
		id + ".parquet":                                                       false,
	} {
		if IsClientFile(owner, path) != want {
			t.Errorf("%s: want %t", path, want)
		}
	}
}

func TestBoundsNeedACountOfNulls(t *testing.T) {
	columns := schema.Schema{{Name: "counted", Type: schema.Named("long")}, {Name: "not", Type: schema.Named("long")}}.WithIDs(nil)
	bounds := map[string]jsontext.Value{"counted": []byte("1"), "not": []byte("1")}
	m := columnMetrics{values: map[int]int64{}, nulls: map[int]int64{}, lower: map[int][]byte{}, upper: map[int][]byte{}}
	m.add(packed.Layout(columns), datafile.Stats{MinValues: bounds, MaxValues: bounds, NullCount: map[string]jsontext.Value{"counted": []byte("0")}}, 5)
	if len(m.lower) != 1 || len(m.upper) != 1 || m.lower[columns[0].ID] == nil {
		t.Errorf("got the bounds %v to %v", m.lower, m.upper)
	}
}
