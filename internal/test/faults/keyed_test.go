package faults

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/service/repair"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	keyedTable              = "keyed"
	keyedWriters, stormKeys = 2, 30
)

// keyedStorm is writers of a keyed table. Each request has a sequence of its own, so the table must end the same in whatever order they land.
type keyedStorm struct {
	env  *weirtest.Env
	conn *api.Conn
	weir *weirtest.Client
	// looks counts the reads of rows that were answered.
	looks int
	crew
	sequence atomic.Int64

	mu sync.Mutex
	// newest has, by key, the sequence of its newest change, which is negative for a delete.
	newest   map[int]int64
	requests int
}

func startKeyedWriters(env *weirtest.Env, c *weirtest.Client, seed uint64) *keyedStorm {
	c.Create(keyedTable, `{"schema": [{"name": "id", "type": "long"}, {"name": "seq", "type": "long"}, {"name": "part", "type": "long"}],
		"key": ["id"], "sequenceBy": "seq", "partitionBy": ["part"],
		"retention": {"removedFileSeconds": 2}, "compaction": {"ratio": 1, "minFiles": 3, "leaseSeconds": 2, "maxAttempts": 100}}`)
	s := &keyedStorm{env: env, weir: c, conn: connectOnce(env.T, c.URL), newest: map[int]int64{}}
	for writer := range keyedWriters {
		dice := rand.New(rand.NewPCG(seed, uint64(200+writer)))
		s.start(env.T, dice, 300*time.Millisecond, func(ctx context.Context) { s.send(ctx, dice) })
	}
	s.start(env.T, rand.New(rand.NewPCG(seed, 199)), time.Second, s.look)
	return s
}

// look reads the table's rows, which must have no key twice, and nothing older than what had been answered.
func (s *keyedStorm) look(ctx context.Context) {
	s.mu.Lock()
	answered := maps.Clone(s.newest)
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply := s.weir.DoContext(ctx, "GET /tables/"+keyedTable+"/rows?limit=100", "")
	if reply.Status != http.StatusOK {
		return
	}
	s.looks++
	seen := map[int]bool{}
	for _, row := range weirtest.As[keyedRows](reply).Rows {
		if seen[row.ID] || row.Seq < max(answered[row.ID], -answered[row.ID]) {
			s.env.T.Errorf("keyed: the key %d, which was answered at %d, is in %s", row.ID, answered[row.ID], reply.Body)
		}
		seen[row.ID] = true
	}
}

type keyedRows struct {
	Rows []struct {
		ID   int   `json:"id"`
		Seq  int64 `json:"seq"`
		Part int64 `json:"part"`
	} `json:"rows"`
}

// send repeats one request until it is committed.
func (s *keyedStorm) send(ctx context.Context, dice *rand.Rand) {
	sequence, changes, body := s.sequence.Add(1), map[int]int64{}, ""
	for _, key := range dice.Perm(stormKeys)[:4] {
		op := []string{"upsert", "upsert", "patch", "delete"}[dice.IntN(4)]
		body += fmt.Sprintf(`{"id": %d, "seq": %d, "part": %d, "_op": %q}`, key, sequence, sequence%2, op)
		changes[key] = sequence
		if op == "delete" {
			changes[key] = -sequence
		}
	}
	params := api.SendRowsParams{ID: new(fmt.Sprint("keyed-", sequence)), Wait: new(2.0)}
	for {
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		a := answerOf(api.Value(s.conn.SendRowsWithBodyWithResponse(limited, keyedTable, &params, api.FormatJSON, strings.NewReader(body))))
		cancel()
		if a.outcome == committed {
			break
		}
		if !loop.Sleep(ctx, resendPause) {
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	for key, change := range changes {
		if sequence > max(s.newest[key], -s.newest[key]) {
			s.newest[key] = change
		}
	}
}

func (s *keyedStorm) audit(c *weirtest.Client) counts {
	t := s.env.T
	t.Helper()
	drain(s.env, c, keyedTable)
	var want []string
	for key, sequence := range s.newest {
		if sequence > 0 {
			want = append(want, fmt.Sprintf(`{"id":%d,"seq":%d,"part":%d}`, key, sequence, sequence%2))
		}
	}
	slices.Sort(want)
	weirtest.Equal(t, "the keyed table's rows", c.Rows(keyedTable), want)
	report, err := repair.Verify(t.Context(), s.env.Stores.ForRepair(), keyedTable, repair.Options{Terminal: io.Discard})
	weirtest.Must(t, err)
	// An object that was written while the clock was behind looks newer than its commit.
	faults := slices.DeleteFunc(report.Faults, func(fault string) bool { return strings.Contains(fault, "it was written at") })
	weirtest.Equal(t, "what verify finds in it", strings.Join(faults, "; "), "")
	return counts{"keyed requests": s.requests, "reads of rows": s.looks, "keyed compactions": len(c.Jobs(keyedTable, "finished"))}
}
