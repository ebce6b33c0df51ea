package compat

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestAPendingDeltaTickIsFinished(t *testing.T) {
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
		weirtest.Eventually(t, "a tick is recorded", pending)
		old.commitSample("t", 4)
		old.wantDeltaRows("t", 1, 2)
		old.process.Terminate()
		weirtest.Equal(t, "the release left the tick pending", pending(), true)

		current := serve(env, proctest.Current)
		current.AwaitPublished("t")
		current.wantDeltaRows("t", 2, 3, 4)
		current.wantSound("t")

		ids := icebergtest.NewPyIceberg(env, current.URL, "").IDs("t", "day = '1' and id >= 38 and id < 42")
		weirtest.Equal(t, "rows that PyIceberg finds", ids, []int64{38, 39, 40, 41})
	})
}
