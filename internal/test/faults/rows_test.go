package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	rowsTable  = "rows"
	rowWriters = 3
)

// rowRequest is one body of rows, with every answer that it got.
type rowRequest struct {
	letter
	body string
	ids  []int64
	// isEvents is set if the body has values that only /events takes.
	isEvents bool
}

// rowStorm is writers of rows and events on a table of their own, whose shape keeps changing. They race for the offsets of one source.
type rowStorm struct {
	env             *weirtest.Env
	conn            *api.Conn
	lastRow, offset atomic.Int64
	crew
	requests [rowWriters][]*rowRequest
	// alterations counts those that have been answered.
	alterations int
	// erasable is a row that has been committed, and erased has those whose erasures have been accepted.
	erasable atomic.Int64
	erased   map[int64]string
}

func startRowWriters(env *weirtest.Env, c *weirtest.Client, seed uint64) *rowStorm {
	c.Create(rowsTable, `{"schema": [{"name": "id", "type": "long"}, {"name": "text", "type": "string"}], "partitionBy": ["bucket(2, id)"],
		"ingest": {"unknownFields": "add"}, "delta": {"features": "auto"},
		"retention": {"removedFileSeconds": 2}, "compaction": {"ratio": 1, "minFiles": 4, "leaseSeconds": 2, "maxAttempts": 100}}`)
	s := &rowStorm{env: env, conn: connectOnce(env.T, c.URL), erased: map[int64]string{}}
	for writer := range rowWriters {
		dice := rand.New(rand.NewPCG(seed, uint64(100+writer)))
		s.start(env.T, dice, 200*time.Millisecond, func(ctx context.Context) {
			sent := s.requests[writer]
			if len(sent) > 0 && dice.IntN(5) == 0 {
				s.settle(ctx, dice, sent[dice.IntN(len(sent))])
				return
			}
			s.requests[writer] = append(sent, s.compose(dice))
			s.settle(ctx, dice, s.requests[writer][len(sent)])
		})
	}
	s.start(env.T, rand.New(rand.NewPCG(seed, 99)), 4*time.Second, s.alter)
	s.start(env.T, rand.New(rand.NewPCG(seed, 98)), 15*time.Second, s.erase)
	return s
}

func (s *rowStorm) erase(ctx context.Context) {
	id := s.erasable.Swap(0)
	if id == 0 {
		return
	}
	request := api.ErasureRequest{Where: map[string][]json.RawMessage{"id": {fmt.Append(nil, id)}}, GraceSeconds: new(int64(0))}
	err := insist(ctx, func(ctx context.Context) error {
		record, err := s.conn.Erase(ctx, rowsTable, request)
		s.erased[id] = record.ID
		return err
	})
	if err != nil && ctx.Err() == nil {
		s.env.T.Errorf("rows: erasing: %v", err)
	}
}

// alter adds a column, renames it and drops it, in turn. Were any of that applied twice, it would be refused.
func (s *rowStorm) alter(ctx context.Context) {
	n := s.alterations / 3
	changes := []string{
		fmt.Sprintf(`{"add": {"name": "added%d", "type": "long"}}, {"partitionBy": ["bucket(%d, id)"]}`, n, 2+(n+1)%2),
		fmt.Sprintf(`{"rename": "added%d", "to": "renamed%[1]d"}`, n),
		fmt.Sprintf(`{"drop": "renamed%d"}`, n),
	}
	body := fmt.Sprintf(`{"id": "alter-%d", "changes": [%s]}`, s.alterations, changes[s.alterations%3])
	for {
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		reply, err := s.conn.AlterTableWithBodyWithResponse(limited, rowsTable, "application/json", strings.NewReader(body))
		cancel()
		switch {
		case err == nil && reply.StatusCode() == http.StatusOK:
			s.alterations++
			return
		case err == nil && reply.StatusCode() < http.StatusInternalServerError:
			s.env.T.Errorf("rows: %s got %s", body, reply.Body)
			return
		case !loop.Sleep(ctx, resendPause):
			return
		}
	}
}

func (s *rowStorm) compose(dice *rand.Rand) *rowRequest {
	r, text := &rowRequest{}, ""
	switch dice.IntN(20) {
	case 0:
		text = strings.Repeat("a", 1<<20) // too large for the stream
	case 1, 2, 3:
		text = strings.Repeat("a", 40<<10) // detached from its entry
	}
	extra := ""
	r.isEvents = dice.IntN(3) == 0
	if r.isEvents {
		extra = fmt.Sprintf(`, "new%d": %s`, dice.IntN(8), []string{"1", "true", `{"a": 1}`}[dice.IntN(3)])
	}
	for range 1 + dice.IntN(3) {
		r.ids = append(r.ids, s.lastRow.Add(1))
		r.body += fmt.Sprintf(`{"id": %d, "text": %q%s}`+"\n", r.ids[len(r.ids)-1], text, extra)
	}
	r.ID = fmt.Sprint("rows-", r.ids[0])
	if from := s.offset.Load(); !r.isEvents && dice.IntN(2) == 0 {
		r.Offsets = []api.OffsetMove{{Source: "shared", From: from, To: from + 1}}
	}
	return r
}

func (s *rowStorm) settle(ctx context.Context, dice *rand.Rand, r *rowRequest) {
	params := api.SendRowsParams{ID: &r.ID, Wait: new(float64(dice.IntN(3)))}
	for _, move := range r.Offsets {
		params.Source, params.From, params.To = &move.Source, &move.From, &move.To
	}
	for {
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		a := s.send(limited, r, &params)
		cancel()
		r.answers = append(r.answers, a)
		if a.outcome == committed {
			s.erasable.Store(r.ids[0])
		}
		if a.outcome == committed && params.To != nil {
			s.offset.CompareAndSwap(*params.From, *params.To)
		}
		if a.isFinal() || r.onlyRefused() || !loop.Sleep(ctx, resendPause) {
			return
		}
	}
}

func (s *rowStorm) send(ctx context.Context, r *rowRequest, params *api.SendRowsParams) answer {
	if !r.isEvents {
		return answerOf(api.Value(s.conn.SendRowsWithBodyWithResponse(ctx, rowsTable, params, api.FormatJSON, strings.NewReader(r.body))))
	}
	same := api.SendEventsParams{ID: params.ID, Wait: params.Wait}
	return answerOf(api.Value(s.conn.SendEventsWithBodyWithResponse(ctx, rowsTable, &same, api.FormatJSON, strings.NewReader(r.body))))
}

// killBeforeWrite kills every replica while rows are committed and unwritten, so that none has them in memory.
func (s *rowStorm) killBeforeWrite(site *site) (kills int) {
	t := s.env.T
	t.Helper()
	c := s.env.Client(site.replicas[0].URL(), "")
	setWindow := func(ms int) {
		body := fmt.Sprintf(`{"ingest": {"windowMs": %d}}`, ms)
		weirtest.Eventually(t, "the window is set", func() bool { return c.Do("PATCH /tables/"+rowsTable, body).Status == http.StatusOK })
	}
	setWindow(60_000)
	// An erasure, or a change of columns, may have the rows written just before the kill.
	for try := 0; try < 5 && kills == 0; try++ {
		weirtest.Eventually(t, "rows are unwritten", func() bool { return s.env.Table(rowsTable).Unwritten.Rows >= 10 })
		for _, replica := range site.replicas {
			weirtest.Must(t, replica.Kill())
		}
		if s.env.Table(rowsTable).Unwritten.Rows > 0 {
			kills++
		}
		for _, replica := range site.replicas {
			weirtest.Must(t, replica.Start(t.Context()))
		}
	}
	setWindow(200)
	return kills
}

// audit wants in the Parquet of the live files exactly the rows that were answered committed.
func (s *rowStorm) audit(c *weirtest.Client) counts {
	t := s.env.T
	t.Helper()
	for _, id := range s.erased {
		weirtest.Eventually(t, "the rows of an erasure are hidden", func() bool {
			return weirtest.As[api.Erasure](c.Do("GET /tables/"+rowsTable+"/erasures/"+id, "")).HiddenAt != nil
		})
	}
	drain(s.env, c, rowsTable)
	var want []int64
	work, moves := counts{"alterations": s.alterations, "erasures": len(s.erased)}, map[int64]bool{}
	for _, r := range slices.Concat(s.requests[:]...) {
		verdicts := slices.Compact(slices.DeleteFunc(slices.Clone(r.answers), func(a answer) bool { return !a.isFinal() }))
		if len(verdicts) > 1 || len(verdicts) == 1 && verdicts[0].outcome != committed && verdicts[0].outcome != "offset_conflict" {
			t.Errorf("rows: %s got %v", r.ID, r.answers)
		}
		if len(verdicts) == 0 || verdicts[0].outcome != committed {
			work["row requests that lost"]++
			continue
		}
		want = append(want, r.ids...)
		work["row requests"]++
		if r.isEvents {
			work["requests of events"]++
		}
		for _, move := range r.Offsets {
			if moves[move.From] {
				t.Errorf("rows: two requests moved the source from %d", move.From)
			}
			moves[move.From] = true
		}
	}
	want = slices.DeleteFunc(want, func(id int64) bool { return s.erased[id] != "" })
	slices.Sort(want)
	weirtest.Equal(t, "the rows in the live files", c.IDs(rowsTable), want)
	c.Patch(rowsTable, `{"retention": {"commitSeconds": 1}}`)
	id := s.env.Table(rowsTable).ID
	// An orphan from while the clock was ahead waits for that time to come.
	isDue := func(key string) bool {
		read, _ := objectkey.ReadMarkOf(id, objectkey.TransactionBeside(objectkey.RowsObjects(id)+path.Base(key)))
		return read.At.Before(time.Now())
	}
	weirtest.Eventually(t, "no rows object is left", func() bool {
		return !slices.ContainsFunc(s.env.Keys(s.env.Stores.Own(objectkey.RowsObjects(id))), isDue)
	})
	return work
}
