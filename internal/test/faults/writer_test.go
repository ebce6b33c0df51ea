package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	days           = 2
	requestTimeout = 3 * time.Second
	resendPause    = 100 * time.Millisecond
	// stepsPerStage leaves compaction its time between stages.
	stepsPerStage = 30
)

// createTable makes a table for sample files that compacts early and deletes soon. more adds to its settings.
func createTable(c *weirtest.Client, name, more string) api.Table {
	columns := append(sample.Schema(), schema.Field{Name: "day", Type: schema.Named("string")})
	return c.Create(name, `{"schema": `+weirtest.JSON(columns)+`, "partitionBy": ["day"], "retention": {"removedFileSeconds": 2},
		"compaction": {"ratio": 1, "minFiles": 4, "leaseSeconds": 2, "maxAttempts": 100}, "stages": {"foldRemovals": 2}`+more+`}`)
}

// writer sends commits of all kinds to one table, and resends each until it knows what became of it.
type writer struct {
	name     string
	table    string
	location objectkey.Location
	env      *weirtest.Env
	conn     *api.Conn
	ledger   *ledger
	dice     *rand.Rand

	serial  int
	offset  int64
	settled []*letter
}

func newWriter(env *weirtest.Env, url string, to api.Table, book *ledger, seed uint64, number int) *writer {
	env.T.Helper()
	location, err := objectkey.ParseLocation(to.Location)
	weirtest.Must(env.T, err)
	return &writer{
		name: fmt.Sprint("w", number), table: to.Name, location: location,
		env: env, conn: connectOnce(env.T, url), ledger: book, dice: rand.New(rand.NewPCG(seed, uint64(number)+1)),
	}
}

func startWriters(env *weirtest.Env, url string, book *ledger, seed uint64, count int, tables ...api.Table) *crew {
	writers := &crew{}
	for i := range count {
		w, steps := newWriter(env, url, tables[i%len(tables)], book, seed, i), 0
		writers.start(env.T, w.dice, 200*time.Millisecond, func(ctx context.Context) {
			if steps%stepsPerStage == i {
				w.stage(ctx)
			} else {
				w.step(ctx)
			}
			steps++
		})
	}
	return writers
}

func (w *writer) step(ctx context.Context) {
	switch roll := w.dice.IntN(20); {
	case roll < 2 && len(w.settled) > 0:
		w.settle(ctx, false, w.settled[w.dice.IntN(len(w.settled))])
	case roll < 3 && len(w.settled) > 0:
		w.settle(ctx, false, w.reuse(ctx, w.recent()))
	case roll < 4:
		// Two bodies race for one id.
		first := w.compose(ctx)
		second := w.reuse(ctx, first)
		w.send(ctx, false, 0, first)
		w.settle(ctx, false, second)
		w.settle(ctx, false, first)
	case roll < 6:
		w.settle(ctx, false, w.compose(ctx), w.compose(ctx), w.compose(ctx))
	case roll < 8:
		chain := []*letter{w.compose(ctx), w.compose(ctx), w.compose(ctx), w.compose(ctx)}
		for i := 1; i < len(chain); i++ {
			chain[i].follows = chain[i-1]
		}
		w.settle(ctx, true, chain...)
	default:
		w.settle(ctx, false, w.compose(ctx))
	}
}

func (w *writer) recent() *letter {
	return w.settled[len(w.settled)-1-w.dice.IntN(min(3, len(w.settled)))]
}

func (w *writer) nextName() string {
	w.serial++
	return fmt.Sprint(w.name, "-", w.serial)
}

// compose makes a new commit. Some are bound to be rejected.
func (w *writer) compose(ctx context.Context) *letter {
	commit := api.TableCommit{Table: w.table, ID: w.nextName()}
	day := fmt.Sprint(w.dice.IntN(days))
	partition := []api.Partition{{"day": &day}}
	switch roll := w.dice.IntN(100); {
	case roll < 1:
		commit.RemovePartitions = partition
	case roll < 3:
		commit.RemovePartitions, commit.Add = partition, w.upload(ctx, day)
	case roll < 15 && len(w.settled) > 0 && len(w.settled[len(w.settled)-1].Add) > 0:
		commit.Remove = weirtest.Paths(w.settled[len(w.settled)-1].Add)
	case roll < 35:
		commit.Add = w.upload(ctx, day)
		commit.Offsets = []api.OffsetMove{{Source: w.name, From: w.offset, To: w.offset + 1}}
	case roll < 38:
		commit.Add = w.upload(ctx, day)
		commit.Offsets = []api.OffsetMove{{Source: w.name, From: w.offset + 5, To: w.offset + 6}}
	default:
		commit.Add = w.upload(ctx, day)
	}
	return w.ledger.add(commit)
}

// reuse makes another body under a used id.
func (w *writer) reuse(ctx context.Context, used *letter) *letter {
	return w.ledger.add(api.TableCommit{Table: w.table, ID: used.ID, Add: w.upload(ctx, "0")})
}

// settle sends letters until no answer can change. It gives up those that were never queued, so that the checker can
// see that they stay out.
func (w *writer) settle(ctx context.Context, ordered bool, letters ...*letter) {
	for done := false; !done; {
		w.send(ctx, ordered, float64(w.dice.IntN(3)), letters...)
		done = true
		for _, l := range letters {
			done = done && (l.last().isFinal() || l.onlyRefused())
			if ordered && l.last().outcome != committed {
				break
			}
		}
		if !done && !loop.Sleep(ctx, resendPause) {
			return
		}
	}
	for _, l := range letters {
		if slices.Contains(w.settled, l) || l.follows != nil && !l.last().isVerdict() {
			continue
		}
		if w.settled = append(w.settled, l); l.last().outcome == committed {
			w.ledger.commits.Add(1)
			for _, move := range l.Offsets {
				w.offset = move.To
			}
		}
	}
}

// send makes one request, and notes each letter's answer.
func (w *writer) send(ctx context.Context, ordered bool, wait float64, letters ...*letter) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	receipts := make([]api.Receipt, len(letters))
	var err error
	if l := letters[0]; len(letters) == 1 {
		receipts[0], err = api.Value(w.conn.CommitWithResponse(ctx, w.table, &api.CommitParams{Wait: &wait},
			api.Commit{ID: l.ID, Add: l.Add, Remove: l.Remove, RemovePartitions: l.RemovePartitions, Offsets: l.Offsets}))
	} else {
		list := api.CommitList{Ordered: ordered}
		for _, l := range letters {
			list.Commits = append(list.Commits, l.TableCommit)
		}
		var reply api.ReceiptList
		reply, err = api.Value(w.conn.CommitManyWithResponse(ctx, &api.CommitManyParams{Wait: &wait}, list))
		if err == nil {
			receipts = reply.Results
		}
	}
	for i, l := range letters {
		l.answers = append(l.answers, answerOf(receipts[i], err))
	}
}
