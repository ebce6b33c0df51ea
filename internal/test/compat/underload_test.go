package compat

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestRetryingWritersLoseNothingAcrossAnUpgrade(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		const stage = "/tables/" + loadTable + "/stages/" + loadStage
		oftenSnapshot := []string{"--snapshot-entries", "20"}
		old := startReleased(t, release, oftenSnapshot...)
		env := old.env
		// A lease whose reply is lost with the replica must not hold its files for long.
		old.Create(loadTable, `{`+sampleColumns+`, "verifyFiles": false, "stages": {"foldRemovals": 5},
		"compaction": {"ratio": 1, "minFiles": 5, "leaseSeconds": 5, "maxAttempts": 100}}`)
		old.Do("PUT "+stage, `{"partitions": [{"day": "staged"}]}`).Want(http.StatusCreated)
		proctest.Run(t, "compactor", release.CompactorCommand(t, env.Config.StoreConfig, old.URL))
		writers := &load{t: t}
		writers.round(old.Conn, func() {})
		weirtest.Eventually(t, "a job has finished", func() bool { return len(old.Jobs(loadTable, "finished")) > 0 })
		weirtest.Eventually(t, "the stage is folded", func() bool {
			return weirtest.As[api.Stage](old.Do("GET "+stage, "").Want(http.StatusOK)).Folds > 0
		})

		// The new replica takes the old one's address, so that the writers and the compactor retry through the gap.
		current, conn := replica{Client: env.Client(old.URL, ""), env: env}, old.Conn
		writers.round(conn, func() {
			old.process.Terminate()
			command := proctest.Current.Command(t, env.Config.StoreConfig, append([]string{"serve", "--listen", old.process.Addr()}, oftenSnapshot...)...)
			command.Addr = old.process.Addr()
			proctest.Run(t, "current", command)
		})
		finished := len(current.Jobs(loadTable, "finished"))
		writers.round(conn, func() {})
		weirtest.Eventually(t, "the old compactor finishes another job", func() bool { return len(current.Jobs(loadTable, "finished")) > finished })
		published, err := api.Value(conn.PublishStageWithResponse(t.Context(), loadTable, loadStage))
		weirtest.Must(t, err)

		want := []string{published.ID}
		for _, number := range writers.committed {
			want = append(want, fmt.Sprint(number))
		}
		slices.Sort(want)
		weirtest.Equal(t, "the commits in the log", current.loggedCommits(loadTable), want)
		current.wantSound(loadTable)
		current.AwaitPublished(loadTable)
		current.wantDeltaRows(loadTable, slices.Concat(writers.committed, writers.staged)...)
	})
}

// loggedCommits returns the sorted ids of all commits in the log, apart from the results of jobs.
func (r replica) loggedCommits(table string) (ids []string) {
	r.env.T.Helper()
	var after int64
	for {
		request := fmt.Sprintf("GET /tables/%s/log?wait=0&after=%d", table, after)
		entries := weirtest.As[api.LogPage](r.Do(request, "").Want(http.StatusOK)).Entries
		if len(entries) == 0 {
			slices.Sort(ids)
			return ids
		}
		for _, entry := range entries {
			after = entry.Version
			for _, commit := range entry.Commits {
				if commit.Job == nil {
					ids = append(ids, commit.ID)
				}
			}
		}
	}
}
