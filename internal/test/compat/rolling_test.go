package compat

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestARollingUpgradeGivesClientsNoError(t *testing.T) {
	t.Parallel()
	const stage = "/tables/" + loadTable + "/stages/" + loadStage
	oftenSnapshot := []string{"--snapshot-entries", "20"}
	old := startReleased(t, oftenSnapshot...)
	env := old.env
	// A lease whose reply is lost with the replica must not hold its files for long.
	old.Create(loadTable, `{`+sampleColumns+`, "stages": {"foldRemovals": 5},
		"compaction": {"ratio": 1, "minFiles": 5, "leaseSeconds": 5, "maxAttempts": 100}}`)
	old.Do("PUT "+stage, `{"partitions": [{"day": "staged"}]}`).Want(http.StatusCreated)
	writers := &load{t: t}

	// The database is migrated under the release's feet.
	var current replica
	writers.round(old.Conn, func() { current = serve(env, proctest.Current, oftenSnapshot...) })

	nginx := proctest.Balance(t, proctest.FreeAddr(t), old.process, current.process)
	conn := env.Client(nginx.URL(), "").Conn
	for _, weir := range []proctest.Weir{proctest.FirstRelease, proctest.Current} {
		proctest.Run(t, string(weir)+"-compactor", weir.CompactorCommand(t, env.Config.StoreConfig, nginx.URL()))
	}
	takenAlone := old.commitsAnswered()
	writers.round(conn, func() {})
	weirtest.Equal(t, "both replicas took commits", old.commitsAnswered() > takenAlone && current.commitsAnswered() > 0, true)
	weirtest.Eventually(t, "a job has finished", func() bool { return len(old.Jobs(loadTable, "finished")) > 0 })
	weirtest.Eventually(t, "the stage is folded", func() bool {
		return weirtest.As[api.Stage](old.Do("GET "+stage, "").Want(http.StatusOK)).Folds > 0
	})
	old.AwaitPublished(loadTable)

	writers.round(conn, old.process.Terminate)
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
}

var commitRequestCount = regexp.MustCompile(`(?m)^weir_commit_seconds_count (\d+)$`)

// commitsAnswered counts the requests that the replica has answered with a verdict.
func (r replica) commitsAnswered() int {
	t := r.env.T
	t.Helper()
	match := commitRequestCount.FindSubmatch(r.Do("GET /metrics", "").Want(http.StatusOK).Body)
	if match == nil {
		t.Fatalf("no metric matches %s", commitRequestCount)
	}
	count, err := strconv.Atoi(string(match[1]))
	weirtest.Must(t, err)
	return count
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
