package compat

import (
	"net/http"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestAFoldedStageIsPublished(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		const (
			stage    = "/tables/t/stages/fix"
			settings = `{"partitions": [{"day": "1"}], "ttlSeconds": 3600}`
		)
		old := startReleased(t, release)
		old.Create("t", `{"partitionBy": ["day"], "stages": {"foldRemovals": 3}}`)
		old.Add("t", "day=1/", 5)
		old.Do("PUT "+stage, settings).Want(http.StatusCreated)
		folded := `{"id": "folded", "remove": ["day=1/000000", "day=1/000001", "day=1/000002"], ` + adds("day=1/folded") + `}`
		old.Do("POST "+stage+"/changes", folded).Want(http.StatusOK)
		weirtest.Eventually(t, "the stage is folded", func() bool {
			return weirtest.As[api.Stage](old.Do("GET "+stage, "").Want(http.StatusOK)).Folds == 1
		})
		old.Do("POST "+stage+"/changes", `{"remove": ["day=1/000003"], `+adds("day=1/unfolded")+`}`).Want(http.StatusOK)
		before := transcript{to: old}
		before.do(http.StatusOK, "GET /tables/t/stages", "")
		before.do(http.StatusOK, "PUT "+stage, settings)
		listing := weirtest.As[api.FilePage](before.do(http.StatusOK, "GET "+stage+"/files", ""))
		weirtest.Equal(t, "the stage's files", weirtest.Paths(listing.Files), []string{"day=1/000004", "day=1/folded", "day=1/unfolded"})
		diff := weirtest.As[api.DiffPage](before.do(http.StatusOK, "GET "+stage+"/diff", ""))
		weirtest.Equal(t, "the stage's changes", len(diff.Changes), 6)

		current := old.upgrade()
		before.wantSameFrom(current)
		current.Do("POST "+stage+"/changes", folded).Want(http.StatusOK)
		current.Do("POST "+stage+"/changes", `{"id": "folded", `+adds("day=1/other")+`}`).WantProblem(http.StatusUnprocessableEntity, "id_reused")
		current.Do("POST "+stage+"/changes", `{`+adds("day=1/upgraded")+`}`).Want(http.StatusOK)
		receipt := weirtest.As[api.Receipt](current.Do("POST "+stage+"/publish", "").Want(http.StatusOK))
		weirtest.Equal(t, "the published version", receipt.Version, 2)
		weirtest.Equal(t, "files", weirtest.Paths(current.List("t")), append(weirtest.Paths(listing.Files), "day=1/upgraded"))
	})
}
