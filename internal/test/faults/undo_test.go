package faults

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/weirtest"
)

const undoTable = "undone"

// undoStorm appends rows and reverts some of them, one request at a time. Its window lets them share files.
type undoStorm struct {
	env  *weirtest.Env
	weir *weirtest.Client
	crew
	// versions has that of each row which is in the table.
	versions map[int64]int64
	work     counts
}

func startUndos(env *weirtest.Env, c *weirtest.Client, seed uint64) *undoStorm {
	c.Create(undoTable, `{"schema": [{"name": "id", "type": "long"}], "retention": {"removedFileSeconds": 3}, "ingest": {"windowMs": 600},
		"compaction": {"ratio": 1, "minFiles": 2, "leaseSeconds": 2, "maxAttempts": 100}}`)
	s := &undoStorm{env: env, weir: c, versions: map[int64]int64{}, work: counts{}}
	dice, id := rand.New(rand.NewPCG(seed, 300)), int64(0)
	s.start(env.T, dice, 400*time.Millisecond, func(ctx context.Context) {
		id++
		s.step(ctx, dice, id)
	})
	return s
}

// settle sends a request until it has a verdict, and returns its version or 0.
func (s *undoStorm) settle(ctx context.Context, route, body string) int64 {
	for loop.Sleep(ctx, resendPause) {
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		reply := s.weir.DoContext(limited, "POST /tables/"+undoTable+route, body)
		cancel()
		switch reply.Status {
		case http.StatusOK:
			return weirtest.As[api.Receipt](reply).Version
		case http.StatusConflict, http.StatusGone:
			return 0
		}
	}
	return 0
}

func (s *undoStorm) step(ctx context.Context, dice *rand.Rand, id int64) {
	s.versions[id] = s.settle(ctx, fmt.Sprint("/rows?id=r", id), fmt.Sprintf(`{"id": %d}`, id))
	earlier := id - 1 - dice.Int64N(2)
	version := s.versions[earlier]
	if version == 0 || id%3 > 0 {
		return
	}
	route, members, last := "/revert", fmt.Sprintf(`"fromVersion": %d, "toVersion": %[1]d`, version), earlier
	if dice.IntN(2) == 0 {
		route, members, last = "/restore", fmt.Sprintf(`"version": %d, "ifVersion": %d`, version-1, s.versions[id]), id
	}
	if s.settle(ctx, route, fmt.Sprintf(`{"id": "u%d", %s}`, id, members)) == 0 {
		s.work["undos refused"]++
		return
	}
	s.work["undos"]++
	maps.DeleteFunc(s.versions, func(row, _ int64) bool { return row >= earlier && row <= last })
}

func (s *undoStorm) audit(c *weirtest.Client) counts {
	t := s.env.T
	t.Helper()
	awaitIdle(t, c, undoTable)
	weirtest.Equal(t, "the rows that no undo took", c.IDs(undoTable), slices.Sorted(maps.Keys(s.versions)))
	return s.work
}
