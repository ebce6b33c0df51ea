package faults

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/weirtest"
)

// stage takes one stage from its opening to its end. Stages take turns at what they remove, and every fourth is dropped.
func (w *writer) stage(ctx context.Context) {
	turn := w.ledger.stageTurns.Add(1)
	name, day := w.nextName(), fmt.Sprint(w.dice.IntN(days))
	partition := []api.Partition{{"day": &day}}
	opened, ok := w.openStage(ctx, name, partition)
	if !ok {
		return
	}
	s := &staging{base: opened.BaseVersion, before: w.listStage(ctx, name)}
	held := slices.DeleteFunc(slices.Clone(s.before), func(path string) bool { return !strings.HasPrefix(path, "day="+day+"/") })

	kept, undone, added := w.upload(ctx, day), w.upload(ctx, day), w.upload(ctx, day)
	diff := api.TableCommit{Table: w.table, ID: opened.PublishID, Add: slices.Concat(kept, added)}
	first := api.StageChange{ID: "first", Add: slices.Concat(kept, undone)}
	switch turn % 3 {
	case 0:
		first.RemovePartitions, diff.Remove = partition, held
	case 1:
		first.Remove = held[:min(2, len(held))]
		diff.Remove = first.Remove
	}
	// The first change comes twice, and must not bring back what the second has removed.
	for _, change := range []api.StageChange{first, {ID: "second", Remove: weirtest.Paths(undone), Add: added}, first} {
		w.expect("changing the stage "+name, insist(ctx, func(ctx context.Context) error {
			return api.Check(w.conn.ChangeStageWithResponse(ctx, w.table, name, change))
		}))
	}
	s.after = w.listStage(ctx, name)

	slices.SortFunc(diff.Add, func(a, b api.File) int { return strings.Compare(a.Path, b.Path) })
	l := w.ledger.add(diff)
	l.stage = s
	if turn%4 != 0 {
		w.publish(ctx, name, l)
		w.publish(ctx, name, l)
	}
	if len(l.answers) == 0 || l.last().outcome != committed {
		w.dropStage(ctx, name)
	}
}

// openStage tries once: a request that was given up may still arrive, and would open the name again after its end.
func (w *writer) openStage(ctx context.Context, name string, partitions []api.Partition) (api.Stage, bool) {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	opened, err := api.Value(w.conn.OpenStageWithResponse(limited, w.table, name, api.StageSettings{Partitions: &partitions}))
	if err != nil {
		w.expect("opening the stage "+name, err, unknown)
		w.ledger.strayStages.Store(name, true)
		w.dropStage(ctx, name)
	}
	return opened, err == nil
}

func (w *writer) listStage(ctx context.Context, name string) (paths []string) {
	w.expect("listing the stage "+name, insist(ctx, func(ctx context.Context) error {
		page, err := api.Value(w.conn.ListStageFilesWithResponse(ctx, w.table, name, &api.ListStageFilesParams{Limit: new(10_000)}))
		paths = weirtest.Paths(page.Files)
		return err
	}))
	return paths
}

// publish notes every answer up to the first that is certain.
func (w *writer) publish(ctx context.Context, name string, l *letter) {
	_ = insist(ctx, func(ctx context.Context) error {
		receipt, err := api.Value(w.conn.PublishStageWithResponse(ctx, w.table, name))
		l.answers = append(l.answers, answerOf(receipt, err))
		return err
	})
}

func (w *writer) dropStage(ctx context.Context, name string) {
	w.expect("dropping the stage "+name, insist(ctx, func(ctx context.Context) error {
		return api.Check(w.conn.DropStageWithResponse(ctx, w.table, name))
	}), "stage_not_found")
}

// insist repeats a request until its outcome is known.
func insist(ctx context.Context, request func(context.Context) error) error {
	for {
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		err := request(limited)
		cancel()
		if err == nil || outcomeOf(err) != unknown || !loop.Sleep(ctx, resendPause) {
			return err
		}
	}
}

// expect fails the test on an error with any other outcome than these.
func (w *writer) expect(doing string, err error, outcomes ...string) {
	if err != nil && w.env.T.Context().Err() == nil && !slices.Contains(outcomes, outcomeOf(err)) {
		w.env.T.Errorf("%s: %s: %v", w.table, doing, err)
	}
}

// dropStrays drops the stages that late requests have opened. No other may be left once the writers have finished.
func dropStrays(env *weirtest.Env, c *weirtest.Client, book *ledger, name string) {
	env.T.Helper()
	for _, stage := range weirtest.As[api.StagePage](c.Do("GET /tables/"+name+"/stages", "").Want(http.StatusOK)).Stages {
		if _, stray := book.strayStages.Load(stage.Name); !stray {
			env.T.Errorf("%s: the stage %s is %s after its end", name, stage.Name, stage.State)
		}
		c.Do("DELETE /tables/"+name+"/stages/"+stage.Name, "").Want(http.StatusNoContent)
	}
}
