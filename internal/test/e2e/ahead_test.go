package e2e

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/batching/flush"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestWritingAheadKeepsTheOrderThroughAFailure(t *testing.T) {
	const batches, size = 4, 500
	for _, failing := range []string{"none", flush.Claimed, flush.Written, flush.Committed, flush.Removed} {
		t.Run(failing, func(t *testing.T) {
			t.Parallel()
			var queued atomic.Bool
			var mu sync.Mutex
			passed, claimedAhead := map[string]int{}, make(chan struct{})
			weir := weirtest.New(t).Start(func(c *server.Config) {
				c.Hook = func(step string) error {
					if !queued.Load() {
						return failAt(flush.Claimed)(step)
					}
					mu.Lock()
					passed[step]++
					nth := passed[step]
					mu.Unlock()
					switch {
					case step == flush.Written && nth == 1:
						// Only writing ahead gets the first batch past this.
						select {
						case <-claimedAhead:
						case <-t.Context().Done():
						}
					case step == flush.Claimed && nth == 2:
						close(claimedAhead)
					case step == failing && nth == 3:
						return errCrash
					}
					return nil
				}
			})
			weir.Create("t", `{"batching": {"maxCommits": 500}}`)
			// Out of order, or judged twice, any of these would conflict.
			var all api.CommitList
			for n := range int64(batches * size) {
				move := api.OffsetMove{Source: "s", From: n, To: n + 1}
				all.Commits = append(all.Commits, api.TableCommit{Table: "t", ID: weirtest.JSON(n), Offsets: []api.OffsetMove{move}})
			}
			for batch := range slices.Chunk(all.Commits, size) {
				bulk(weir.Client, "?wait=0", weirtest.JSON(api.CommitList{Commits: batch}))
			}
			queued.Store(true)

			equal(t, "version", weir.Drained("t").Version, batches)
			equal(t, "verdicts", slices.Compact(bulk(weir.Client, "", weirtest.JSON(all))), []string{"committed"})
		})
	}
}
