package compactor

import (
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/objectkey"
)

func TestOnlyWeirsOwnFilesAreMatchedByID(t *testing.T) {
	const tableID = "0123456789ab"
	job := api.Job{ID: compaction.JobID(tableID, 1), FieldIDs: []int{1}}
	for path, want := range map[string]bool{
		"day=1/" + objectkey.RowFile(tableID, "a"): true, objectkey.RowFile("ba9876543210", "a"): false, "data/a.parquet": false,
	} {
		if hasTablesIDs(&job, path) != want {
			t.Errorf("%s: want %t", path, want)
		}
	}
	job.FieldIDs = nil
	if hasTablesIDs(&job, objectkey.RowFile(tableID, "a")) {
		t.Error("a job without ids is matched by them")
	}
}
