package contain

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestRowsThatCannotBeWrittenStayBounded(t *testing.T) {
	const senders, rowsEach, maxUnwrittenRows = 8, 900, 300_000
	env := newEnv(t)
	var down atomic.Bool
	down.Store(true)
	refuse(env, func(r *http.Request, _ string) (int, string) {
		if down.Load() && r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".parquet") {
			return http.StatusForbidden, "AccessDenied"
		}
		return 0, ""
	})
	replica, c := start(env, `{"schema": [{"name": "id", "type": "long"}, {"name": "text", "type": "string"}]}`)
	body := strings.Repeat(fmt.Sprintf(`{"id": 1, "text": %q}`, strings.Repeat("a", 1000)), rowsEach)
	atOnce(senders, func(int) {
		for {
			reply := c.Do("POST /tables/t/rows?wait=5", body)
			if reply.Status != http.StatusOK && reply.Status != http.StatusAccepted {
				reply.WantProblem(429, "throttled", "not in files yet")
				return
			}
		}
	})
	held := c.Drained("t")
	weirtest.Equal(t, fmt.Sprint(held.UnwrittenRows, " rows are within the bound"), held.UnwrittenRows == held.Rows && held.Rows < maxUnwrittenRows, true)
	c.AwaitLastError("t", "writing rows")
	c.Do("DELETE /tables/t", "").WantProblem(503, "unavailable", "cannot be written")

	down.Store(false)
	c.AwaitPublished("t")
	written := c.Table("t")
	weirtest.Equal(t, "rows, and the unwritten", [2]int64{written.Rows, written.UnwrittenRows}, [2]int64{held.Rows, 0})
	weirtest.Eventually(t, "no rows object is left", func() bool {
		return !slices.ContainsFunc(env.Keys(objectkey.Location{Bucket: env.Config.Bucket}), func(key string) bool { return strings.HasSuffix(key, ".rows") })
	})
	wantPeakBelow(t, replica, 512)
}
