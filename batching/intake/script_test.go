package intake_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/batching/intake"
	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/batching/verdicts"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/internal/test/script"
	"github.com/weir/weir/storage/redis"
)

// TestScripts runs these steps, on the table t1 unless they say table=t2. Both are slowed from a backlog of 100 files,
// and stopped from 200.
//
//	send R [ordered] add=ID remove=ID result=ID ...   a request; files=N, pad-kib=N and body=X shape its commits
//	deadline R, cancel R                              its wait runs out; its caller leaves
//	update [backlog=N] [max-commits=N], delete        the table cache changes
//	bound [commits=N] [bytes=N]                       the queue's bound
//	budget files=N                                    what a slowed table may add
//	flush                                             another replica commits the queue
//	redis up|down|hangs, postgres up|down, advance DURATION, shutdown
//
// After each step come the entries that it led to, and then the requests that were answered.
func TestScripts(t *testing.T) { script.RunInBubble(t, "testdata/*.txt", newWorld) }

type world struct {
	t        *testing.T
	stores   *stores
	gauges   *pressure.Gauges
	intake   *intake.Intake
	tables   map[string]*table.Table
	shutDown context.CancelFunc
	running  sync.WaitGroup
	waiting  script.Requests
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, stores: newStores(), tables: map[string]*table.Table{}}
	clock := &pgclock.Clock{}
	clock.Set(time.Now())
	w.gauges = pressure.NewGauges(w.stores, clock)
	w.intake = intake.New(intake.Deps{
		Stream:  w.stores,
		Bound:   redis.Bound{Commits: 1 << 20, Bytes: 1 << 30},
		Flusher: w.stores,
		Gauges:  w.gauges,
		Finder:  &verdicts.Finder{DB: w.stores, Queue: w.stores},
		Metrics: metrics.New(),
		Log:     slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	for _, id := range []string{"t1", "t2"} {
		created := &table.Table{ID: id, Name: id, Settings: table.DefaultSettings()}
		created.Throttle = table.Throttle{SlowFiles: 100, StopFiles: 200}
		w.update(id, created)
	}
	ctx, cancel := context.WithCancel(t.Context())
	w.shutDown = cancel
	w.running.Go(func() { w.intake.Run(ctx) })
	t.Cleanup(w.running.Wait)
	return w
}

func (w *world) Do(step *script.Step) {
	tableID := step.Text("table", "t1")
	switch step.Verb {
	case "send":
		w.send(step, tableID)
	case "deadline":
		close(w.waiting.Named(step).Deadline)
	case "cancel":
		w.waiting.Named(step).Cancel()
	case "update":
		changed := w.tables[tableID].Clone()
		changed.Backlog = step.Int("backlog", changed.Backlog)
		changed.Batching.MaxCommits = step.Int("max-commits", changed.Batching.MaxCommits)
		w.update(tableID, changed)
	case "delete":
		w.update(tableID, nil)
	case "bound":
		w.intake.Bound.Commits = step.Int("commits", w.intake.Bound.Commits)
		w.intake.Bound.Bytes = step.Int("bytes", w.intake.Bound.Bytes)
	case "budget":
		w.stores.change(func() { w.stores.budget = step.Int("files", 0) })
	case "flush":
		w.stores.flush(tableID)
	case "redis":
		w.stores.change(func() { w.setRedis(step.OneOf("up", "down", "hangs")) })
	case "postgres":
		w.stores.change(func() { w.stores.postgresDown = step.OneOf("up", "down") == "down" })
	case "advance":
		time.Sleep(step.Duration())
	case "shutdown":
		w.shutDown()
	default:
		step.Fatalf("unknown step")
	}
	synctest.Wait()
	w.report(step)
}

func (w *world) update(tableID string, changed *table.Table) {
	update := table.Update{Old: w.tables[tableID], New: changed}
	w.tables[tableID] = changed
	w.gauges.TableUpdated(update)
	w.intake.TableUpdated(update)
}

func (w *world) setRedis(state string) {
	w.stores.redisDown = state == "down"
	if w.stores.resumed != nil {
		close(w.stores.resumed)
		w.stores.resumed = nil
	}
	if state == "hangs" {
		w.stores.resumed = make(chan struct{})
	}
}

func (w *world) send(step *script.Step, tableID string) {
	r := w.waiting.Begin(w.t.Context(), step)
	commits := commitsOf(step)
	w.running.Go(func() {
		refusals := w.intake.Queue(r.Ctx, tableID, commits, r.Deadline)
		r.Answer <- describe(commits, refusals)
	})
}

func commitsOf(step *script.Step) []txlog.Commit {
	ordered := step.Flag("ordered")
	files := step.Int("files", 1)
	suffix := step.Text("body", "") + strings.Repeat("x", int(step.Int("pad-kib", 0))<<10)
	var commits []txlog.Commit
	for i, pair := range step.Pairs("add", "remove", "result") {
		var change txlog.Change
		for n := range files {
			path := fmt.Sprintf("%s-%d%s", pair.Value, n, suffix)
			if pair.Key == "remove" {
				change.Remove = append(change.Remove, path)
			} else {
				change.Add = append(change.Add, datafile.File{Path: path, Size: 1, Rows: 1})
			}
		}
		if pair.Key == "result" {
			change.Job = &compaction.JobRef{ID: "job", Token: "token"}
		}
		commit := txlog.NewCommit(pair.Value, change)
		commit.Follows = ordered && i > 0
		commits = append(commits, commit)
	}
	return commits
}

func describe(commits []txlog.Commit, refusals []error) string {
	outcomes := make([]string, len(commits))
	for i, commit := range commits {
		outcomes[i] = commit.ID + " queued"
		if refusals[i] != nil {
			outcomes[i] = commit.ID + " " + string(fault.From(refusals[i]).Code)
		}
	}
	return strings.Join(outcomes, ", ")
}

func (w *world) report(step *script.Step) {
	for _, event := range w.stores.takeEvents() {
		step.Printf("%s", event)
	}
	w.waiting.Report(step, ": ")
}
