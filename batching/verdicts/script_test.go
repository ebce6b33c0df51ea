package verdicts

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/test/script"
)

// TestScripts runs these steps, on the table t1 unless they say table=t2. Commits have the body x and the version 1
// unless they say body=y or version=N.
//
//	wait R [ordered] ID...             a request registers and waits
//	deadline R, cancel R               its wait runs out; its caller leaves
//	deliver committed=ID rejected=ID   this replica gives receipts; also skipped=ID and id_reused=ID
//	store committed=ID rejected=ID     Postgres has verdicts that this replica did not just give
//	update [foreign], delete           the table cache changes
//	registered                         prints the ids that are waited for
//	postgres up|down|hangs, advance DURATION
//
// After each step come the queries that it led to, and then the waits that have ended.
func TestScripts(t *testing.T) { script.RunInBubble(t, "testdata/*.txt", newWorld) }

type world struct {
	t       *testing.T
	db      *database
	waiters *Waiters
	running sync.WaitGroup
	waiting script.Requests
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, db: &database{verdicts: map[string]map[string]txlog.Verdict{"t1": {}, "t2": {}}}}
	w.waiters = NewWaiters(&Finder{DB: w.db}, slog.New(slog.NewTextHandler(t.Output(), nil)))
	for id := range w.db.verdicts {
		w.waiters.TableUpdated(table.Update{New: &table.Table{ID: id}})
	}
	w.running.Go(func() { w.waiters.Run(t.Context()) })
	t.Cleanup(w.running.Wait)
	synctest.Wait()
	return w
}

func (w *world) Do(step *script.Step) {
	t := &table.Table{ID: step.Text("table", "t1")}
	switch step.Verb {
	case "wait":
		w.wait(step, t.ID)
	case "deadline":
		close(w.waiting.Named(step).Deadline)
	case "cancel":
		w.waiting.Named(step).Cancel()
	case "deliver":
		w.waiters.DeliverReceipts(t.ID, receiptsOf(step))
	case "store":
		w.db.store(t.ID, receiptsOf(step))
	case "update":
		w.waiters.TableUpdated(table.Update{Old: t, New: t, Foreign: step.Flag("foreign")})
	case "delete":
		w.waiters.TableUpdated(table.Update{Old: t})
	case "registered":
		step.Printf("registered %v", slices.Sorted(maps.Keys(w.waiters.tables.Get(t.ID).places)))
	case "postgres":
		w.db.setState(step.OneOf("up", "down", "hangs"))
	case "advance":
		time.Sleep(step.Duration())
	default:
		step.Fatalf("unknown step")
	}
	synctest.Wait()
	w.report(step)
}

func (w *world) wait(step *script.Step, tableID string) {
	r := w.waiting.Begin(w.t.Context(), step)
	ordered := step.Flag("ordered")
	body := step.Text("body", "x")
	var commits []txlog.Commit
	for i, id := range step.Words() {
		commits = append(commits, txlog.Commit{ID: id, Digest: body, Follows: ordered && i > 0})
	}
	wait := w.waiters.Register(tableID, commits)
	w.running.Go(func() {
		outcome := wait.Until(r.Ctx, r.Deadline)
		r.Answer <- describe(outcome, commits, wait.End())
	})
}

func receiptsOf(step *script.Step) []txlog.Receipt {
	body := step.Text("body", "x")
	version := step.Int("version", 1)
	var receipts []txlog.Receipt
	for _, pair := range step.Pairs("committed", "rejected", "skipped", "id_reused") {
		receipt := txlog.Receipt{ID: pair.Value, Digest: body, Status: txlog.Status(pair.Key)}
		switch receipt.Status {
		case txlog.Committed:
			receipt.Version = version
		case txlog.Rejected:
			receipt.Error = fault.Errorf(fault.FileExists, "the file exists")
		default:
			receipt = txlog.Refusal("", pair.Value, body, fault.Errorf(fault.Code(pair.Key), "refused"))
		}
		receipts = append(receipts, receipt)
	}
	return receipts
}

var outcomeNames = map[Outcome]string{GaveUp: "gave up", AllJudged: "judged", TableDeleted: "table deleted"}

func describe(outcome Outcome, commits []txlog.Commit, verdicts []*txlog.Verdict) string {
	parts := make([]string, len(commits))
	for i, commit := range commits {
		verdict := verdicts[i]
		switch {
		case verdict == nil:
			parts[i] = commit.ID + " none"
		case verdict.Digest != commit.Digest:
			parts[i] = commit.ID + " went to body " + verdict.Digest
		case verdict.Rejection != nil:
			parts[i] = commit.ID + " " + string(verdict.Rejection.Code)
		default:
			parts[i] = fmt.Sprintf("%s version %d", commit.ID, verdict.Version)
		}
	}
	return outcomeNames[outcome] + ": " + strings.Join(parts, ", ")
}

func (w *world) report(step *script.Step) {
	for _, ids := range w.db.takeQueries() {
		step.Printf("query %v", ids)
	}
	w.waiting.Report(step, " ")
}

// database stands in for Postgres.
type database struct {
	mu    sync.Mutex
	state string
	// verdicts are by table id and then by commit id.
	verdicts map[string]map[string]txlog.Verdict
	queries  [][]string
}

func (d *database) Verdicts(ctx context.Context, tableID string, ids []string) (map[string]txlog.Verdict, error) {
	d.mu.Lock()
	d.queries = append(d.queries, slices.Sorted(slices.Values(ids)))
	state := d.state
	found := maps.Clone(d.verdicts[tableID])
	d.mu.Unlock()
	switch state {
	case "down":
		return nil, fault.Outage("Postgres", nil)
	case "hangs":
		<-ctx.Done()
		return nil, fault.Outage("Postgres", ctx.Err())
	}
	maps.DeleteFunc(found, func(id string, _ txlog.Verdict) bool { return !slices.Contains(ids, id) })
	return found, nil
}

func (d *database) store(tableID string, receipts []txlog.Receipt) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range receipts {
		d.verdicts[tableID][r.ID] = txlog.Verdict{Digest: r.Digest, Version: r.Version, Rejection: r.Error}
	}
}

func (d *database) setState(state string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.state = state
}

func (d *database) takeQueries() [][]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	queries := d.queries
	d.queries = nil
	return queries
}
