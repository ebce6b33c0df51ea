package compat

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestACheckpointStandsInForTheTrimmedLog(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		old := startReleased(t, release)
		old.Create("t", `{"partitionBy": ["day"]}`)
		old.commitSample("t", 1)
		old.commitSample("t", 2)
		old.commitSample("t", 3, 1)
		old.trimLog("t")
		weirtest.Equal(t, "log entries that still have an object", old.env.Count(`SELECT count(object) FROM log`), 0)
		old.commitSample("t", 4, 2)
		before := transcript{to: old}
		before.do(http.StatusOK, "GET /tables/t/files", "")
		before.do(http.StatusOK, "GET /tables/t/log?after=3", "")

		current := old.upgrade()
		current.Do("GET /tables/t/log?after=2", "").WantProblem(http.StatusGone, "version_expired")
		current.wantSound("t")
		// Only the snapshot knows of file 3.
		weirtest.WantWords(t, proctest.Current.Output(current.env, "rebuild", "t"), "version 4, 2 files")
		before.wantSameFrom(current)

		// The next snapshot is made from the release's.
		current.commitSample("t", 5)
		current.trimLog("t")
		current.wantSound("t")
	})
}

// trimLog waits until a snapshot has replaced the whole log, and then has the table keep its log again.
func (r replica) trimLog(table string) {
	r.env.T.Helper()
	version := r.Patch(table, `{"retention": {"removedFileSeconds": 1, "commitSeconds": 1, "logSeconds": 1}}`).Version
	newest := fmt.Sprintf("GET /tables/%s/log?wait=0&after=%d", table, version-1)
	weirtest.Eventually(r.env.T, "the log is trimmed", func() bool { return r.Do(newest, "").Status == http.StatusGone })
	r.Patch(table, `{"retention": {"removedFileSeconds": 3600, "commitSeconds": 3600, "logSeconds": 3600}}`)
}
