package e2e

import (
	"bytes"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	changingTable = `{"schema": [{"name": "id", "type": "long"}, {"name": "n", "type": "integer"}], "delta": {"features": "auto"}}`
	timedTable    = `{"schema": [{"name": "id", "type": "long"}, {"name": "at", "type": "timestamp"}], "partitionBy": ["hour(at)"]}`
	renaming      = `{"id": "rename", "changes": [{"rename": "n", "to": "count"}]}`
)

// putWithoutIDs stores a file of one row, as a writer does that knows nothing of field ids.
func putWithoutIDs(env *weirtest.Env, path string, id int64) api.Commit {
	var data bytes.Buffer
	row := append(packed.AppendInteger(packed.AppendMember(nil, 0), id), packed.End)
	_, err := write.Rows(&data, schema.Schema{{Name: "id", Type: schema.Named("long")}}, table.Zstd, [][]byte{row})
	weirtest.Must(env.T, err)
	env.Put(env.Table("t").Location.Join(path), data.Bytes())
	return api.Commit{Add: []api.File{{Path: path, Size: int64(data.Len()), Rows: 1}}}
}

func TestChangesApplyTogetherAndOnce(t *testing.T) {
	_, weir := start(t, changingTable)
	weir.Do("POST /tables/t/alter", `{"changes": [{"drop": "n"}, {"drop": "missing"}]}`).WantProblem(400, "invalid_request", "missing")
	weir.Do("POST /tables/t/alter", `{"changes": [{"drop": "n"}], "dryRun": true}`).Want(200)
	equal(t, "columns", len(weir.Table("t").Schema), 2)
	first := weirtest.As[api.Table](weir.Do("POST /tables/t/alter", renaming).Want(200))
	equal(t, "features", first.DeltaFeatures, []string{"columnMapping"})
	equal(t, "the version of a repeat", weirtest.As[api.Table](weir.Do("POST /tables/t/alter", renaming).Want(200)).Version, first.Version)
	weir.Do("POST /tables/t/rows", `{"id": 1, "n": 1}`).Want(400)
	weir.Append("t", "", `{"id": 1, "count": 1}`)
}

func TestOnlyChangesWhoseReaderFeaturesAreAllowedApply(t *testing.T) {
	_, weir := start(t, `{"schema": [{"name": "id", "type": "integer"}, {"name": "n", "type": "integer"}]}`)
	alter := func(changes string) weirtest.Reply {
		return weir.Do("POST /tables/t/alter", `{"changes": [`+changes+`]}`)
	}
	alter(`{"rename": "n", "to": "m"}`).WantProblem(400, "invalid_request", "delta.features is unmapped")
	alter(`{"drop": "n"}, {"add": {"name": "n", "type": "long"}}`).WantProblem(400, "invalid_request", "delta.features is unmapped")
	weir.Patch("t", `{"delta": {"features": "basic"}}`)
	alter(`{"widen": "id", "to": "long"}`).WantProblem(400, "invalid_request", "delta.features is basic")
	equal(t, "features", len(weirtest.As[api.Table](alter(`{"drop": "n"}`).Want(200)).DeltaFeatures), 0)
	weir.Patch("t", `{"delta": {"features": "unmapped"}}`)
	equal(t, "features", weirtest.As[api.Table](alter(`{"widen": "id", "to": "long"}`).Want(200)).DeltaFeatures, []string{"typeWidening"})
}

func TestARenameWaitsForFilesWithoutIDs(t *testing.T) {
	env, weir := start(t, changingTable)
	weir.Commit("t", putWithoutIDs(env, "live.parquet", 1))
	weir.Do("PUT "+staged, "").Want(201)
	weir.Do("POST "+staged+"/changes", weirtest.JSON(putWithoutIDs(env, "staged.parquet", 2))).Want(200)
	weir.Do("POST /tables/t/alter", renaming).WantProblem(409, "rewriting", `the stage "s"`)
	weir.Do("POST "+staged+"/publish", "").Want(200)
	weir.Do("POST /tables/t/alter", renaming).WantProblem(409, "rewriting", "2 files")

	defer weir.Compactor()()
	weirtest.Eventually(t, "the rename applies", func() bool { return weir.Do("POST /tables/t/alter", renaming).Status == 200 })
	equal(t, "rows", weir.IDs("t"), []int64{1, 2})
	weir.Do("POST /tables/t/commits", weirtest.JSON(putWithoutIDs(env, "late.parquet", 3))).WantProblem(400, "invalid_file", "field ids")
}

func TestRemovingAPartitionAcrossSpecs(t *testing.T) {
	_, weir := start(t, timedTable)
	weir.Append("t", "", `{"id": 1, "at": "2026-01-01T10:00:00Z"} {"id": 2, "at": "2026-01-02T10:00:00Z"}`)
	weir.Do("POST /tables/t/alter", `{"changes": [{"partitionBy": ["day(at)"]}]}`).Want(200)
	weir.Append("t", "", `{"id": 3, "at": "2026-01-01T11:00:00Z"}`)
	weir.Do("POST /tables/t/commits", `{"removePartitions": [{"at_hour": "2026-01-01-10"}]}`).WantProblem(409, "mixed_partitions")
	removal := receipt(weir.Do("POST /tables/t/commits", `{"removePartitions": [{"at_day": "2026-01-01"}]}`).Want(200))
	equal(t, "rows", weir.IDs("t"), []int64{2})
	weir.Do("POST /tables/t/revert", weirtest.JSON(api.Revert{ID: "undo", FromVersion: removal.Version})).Want(200)
	equal(t, "rows after an undo", weir.IDs("t"), []int64{1, 2, 3})
}

func TestAStageRemovesItsOwnFilesOfAnEarlierSpec(t *testing.T) {
	_, weir := start(t, timedTable)
	files := weirtest.As[api.FileList](weir.Do("POST /tables/t/row-files", `{"id": 1, "at": "2026-01-01T10:00:00Z"}`).Want(200)).Files
	weir.Do("PUT "+staged, "").Want(201)
	weir.Do("POST "+staged+"/changes", weirtest.JSON(api.Commit{Add: files})).Want(200)
	weir.Do("POST /tables/t/alter", `{"changes": [{"partitionBy": ["day(at)"]}]}`).Want(200)
	weir.Do("POST "+staged+"/changes", `{"removePartitions": [{"at_day": "2026-01-01"}]}`).Want(200)
	equal(t, "the stage's files", len(weirtest.As[api.FilePage](weir.Do("GET "+staged+"/files", "").Want(200)).Files), 0)
}

func TestFilesMoveToASpecOfAColumnWhoseFirstNameHadASpace(t *testing.T) {
	_, weir := start(t, `{"schema": [{"name": "id", "type": "long"}, {"name": " user", "type": "long"}], "delta": {"features": "auto"}}`)
	weir.Append("t", "", `{"id": 1, " user": 1} {"id": 2, " user": 20}`)
	weir.Do("POST /tables/t/alter", `{"changes": [{"rename": " user", "to": "user"}, {"partitionBy": ["truncate(10, user)"]}]}`).Want(200)
	weir.Do("POST /tables/t/compactions", `{"rewrite": true}`).Want(202)
	defer weir.Compactor()()
	weirtest.Eventually(t, "each row has its partition", func() bool { return weir.Table("t").Files == 2 })
	equal(t, "rows", weir.IDs("t"), []int64{1, 2})
}
