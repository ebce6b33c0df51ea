package faults

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/weirtest"
)

const crowdTables = 16

// crowdStorm commits to many tables in each request, so that they share their flushes.
type crowdStorm struct {
	env *weirtest.Env
	crew
	rounds int64
}

func crowdName(i int) string { return fmt.Sprint("crowd", i) }

func startCrowd(env *weirtest.Env, c *weirtest.Client, seed uint64) *crowdStorm {
	for i := range crowdTables {
		c.Create(crowdName(i), `{"compaction": {"enabled": false}}`)
	}
	s := &crowdStorm{env: env}
	s.start(env.T, rand.New(rand.NewPCG(seed, 400)), time.Second, func(ctx context.Context) { s.round(ctx, c) })
	return s
}

// round moves an offset in every table. Out of order, or applied twice, any of its commits would conflict.
func (s *crowdStorm) round(ctx context.Context, c *weirtest.Client) {
	var list api.CommitList
	for i := range crowdTables {
		move := api.OffsetMove{Source: "s", From: s.rounds, To: s.rounds + 1}
		list.Commits = append(list.Commits, api.TableCommit{Table: crowdName(i), ID: fmt.Sprint(s.rounds), Offsets: []api.OffsetMove{move}})
	}
	for settled := false; !settled && loop.Sleep(ctx, resendPause); {
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		body := c.DoContext(limited, "POST /commits?wait=1", weirtest.JSON(list)).Body
		cancel()
		settled = bytes.Count(body, []byte(`"committed"`))+bytes.Count(body, []byte(`"rejected"`)) == crowdTables
	}
	s.rounds++
}

func (s *crowdStorm) audit(c *weirtest.Client) counts {
	work := counts{}
	for i := range crowdTables {
		entries := weirtest.As[api.LogPage](c.Do("GET /tables/"+crowdName(i)+"/log?wait=0", "").Want(http.StatusOK)).Entries
		weirtest.Equal(s.env.T, "versions", int64(len(entries)), s.rounds)
		for round, entry := range entries {
			weirtest.Equal(s.env.T, "the commit of a version", entry.Commits[0].ID, fmt.Sprint(round))
			if entry.SharedObject != nil {
				work["entries in shared objects"]++
			}
		}
	}
	return work
}
