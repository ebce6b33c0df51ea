package compat

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestAPendingDeltaStepIsFinished(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		env := weirtest.NewUnmigrated(t)
		var refusing atomic.Bool
		front := env.FrontS3(weirtest.RefuseDeltaWrites(&refusing, http.StatusServiceUnavailable, "ServiceUnavailable"))
		old := serve(env, release, "--s3-endpoint", front)
		old.Create("t", `{`+sampleColumns+`}`)
		old.commitSample("t", 1)
		old.commitSample("t", 2)
		old.AwaitPublished("t")

		refusing.Store(true)
		old.commitSample("t", 3, 1)
		pending := func() bool {
			states := map[proctest.Weir]string{proctest.FirstRelease: "delta_logs", proctest.Released: "publications"}[release]
			return env.Count(`SELECT count(*) FROM `+states+` WHERE state->'pending'->>'through' = '3'`) == 1
		}
		weirtest.Eventually(t, "a step is recorded", pending)
		old.commitSample("t", 4)
		old.wantDeltaRows("t", 1, 2)
		old.process.Terminate()
		weirtest.Equal(t, "the release left the step pending", pending(), true)

		current := serve(env, proctest.Current)
		current.AwaitPublished("t")
		current.wantDeltaRows("t", 2, 3, 4)
		current.wantSound("t")

		ids := icebergtest.NewPyIceberg(env, current.URL, "").IDs("t", "day = '1' and id >= 38 and id < 42")
		weirtest.Equal(t, "rows that PyIceberg finds", ids, []int64{38, 39, 40, 41})
	})
}

func TestAPendingDeltaStepKeepsItsOlderSchema(t *testing.T) {
	const history = `
def column_history(url):
    import deltalake
    newest = deltalake.DeltaTable(url, storage_options=storage).version()
    return [len(deltalake.DeltaTable(url, version=v, storage_options=storage).schema().fields) for v in range(newest + 1)]
`
	with := func(columns int) string {
		all := []string{`{"name": "a", "type": {"type": "map", "keyType": "long", "valueType": "long", "valueContainsNull": true}}`}
		for i := 1; i < columns; i++ {
			all = append(all, fmt.Sprintf(`{"name": "c%d", "type": "long"}`, i))
		}
		return `{"schema": [` + strings.Join(all, ",") + `]}`
	}
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		env := weirtest.NewUnmigrated(t)
		var refusing atomic.Bool
		old := serve(env, release, "--s3-endpoint", env.FrontS3(weirtest.RefuseDeltaWrites(&refusing, http.StatusServiceUnavailable, "ServiceUnavailable")))
		old.Create("t", with(1))
		states := map[proctest.Weir]string{proctest.FirstRelease: "delta_logs", proctest.Released: "publications"}[release]
		awaitColumns := func(step string, columns string) {
			weirtest.Eventually(t, step+" has "+columns+" columns", func() bool {
				return env.Count(`SELECT count(*) FROM `+states+` WHERE state->$1->>'columns' = $2`, step, columns) == 1
			})
		}
		awaitColumns("shown", "1")
		refusing.Store(true)
		old.Patch("t", with(2))
		awaitColumns("pending", "2")
		old.Patch("t", with(3))

		current := old.upgrade()
		current.Patch("t", with(3))
		weirtest.Equal(t, "the version after a repeat of the schema", current.Table("t").Version, 0)
		weirtest.Eventually(t, "the newest schema is published", func() bool {
			return env.Count(`SELECT count(*) FROM publications WHERE state->>'versions' = '3'`) == 1
		})
		weirtest.Equal(t, "columns by Delta version", deltatest.Call[[]int](env, history, "column_history", current.Table("t").Location), []int{1, 2, 3})
	})
}
