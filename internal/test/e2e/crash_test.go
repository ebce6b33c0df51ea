package e2e

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/weir/weir/api"
	"github.com/weir/weir/batching/flush"
	"github.com/weir/weir/batching/intake"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/weirtest"
)

var errCrash = errors.New("crashed here")

// failAt never lets work get past a step.
func failAt(step string) loop.Hook {
	return func(done string) error {
		if done == step {
			return errCrash
		}
		return nil
	}
}

func TestACrashAfterAnyStepLosesAndDoublesNothing(t *testing.T) {
	for _, step := range []string{intake.Queued, flush.Claimed, flush.Written, flush.Committed, flush.Removed} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			env := weirtest.New(t)
			// From the step on, the replica does nothing more.
			var dead atomic.Bool
			doomed := env.Start(func(c *server.Config) {
				c.Hook = func(done string) error {
					if done == step {
						dead.Store(true)
					}
					if dead.Load() {
						return errCrash
					}
					return nil
				}
			})
			doomed.Create("t", noCompaction)
			// Applied twice, the second would conflict or the third would remove the fourth's file.
			const body = `{"commits": [
				{"table": "t", "id": "1", "add": [{"path": "a", "size": 1, "rows": 1}]},
				{"table": "t", "id": "2", "offsets": [{"source": "s", "from": 0, "to": 1}]},
				{"table": "t", "id": "3", "removePartitions": [{}]},
				{"table": "t", "id": "4", "add": [{"path": "b", "size": 1, "rows": 1}]}]}`
			for _, outcome := range bulk(doomed.Client, "?wait=0", body) {
				if outcome != "accepted" && outcome != "committed" && outcome != "refused unavailable" {
					t.Fatalf("a queued commit was answered with %q", outcome)
				}
			}
			weirtest.Eventually(t, "the step is reached", dead.Load)
			doomed.Stop()

			weir := env.Start()
			weirtest.Eventually(t, "the queue is flushed with no new traffic", func() bool {
				now := weir.Table("t")
				return now.Queued == 0 && now.Version > 0 && now.LastError == ""
			})
			equal(t, "resent", bulk(weir.Client, "", body), []string{"committed", "committed", "committed", "committed"})
			equal(t, "files", weirtest.Paths(weir.List("t")), []string{"b"})
			equal(t, "version", weir.Table("t").Version, 1)
		})
	}
}

func TestAPanicStopsNothingElse(t *testing.T) {
	t.Parallel()
	var steps atomic.Int64
	weir := weirtest.New(t).Start(func(c *server.Config) {
		c.Hook = func(step string) error {
			if step == flush.Claimed && steps.Add(1) == 1 {
				panic("a bug")
			}
			return nil
		}
	})
	weir.Create("t", `{}`)
	weir.Add("t", "a", 1)
}

// stream opens a table's stream from outside, as only a fault could.
func stream(t *testing.T, env *weirtest.Env) (client *goredis.Client, key string) {
	t.Helper()
	installation, err := env.Stores.DB.Installation(t.Context())
	weirtest.Must(t, err)
	return env.Redis(), fmt.Sprintf("weir:%s:{%s}:stream", installation, env.Table("t").ID)
}

func TestWhatCanNeverApplyBecomesADeadLetter(t *testing.T) {
	env, weir := start(t, noCompaction)
	client, key := stream(t, env)
	weirtest.Must(t, client.XAdd(t.Context(), &goredis.XAddArgs{Stream: key, Values: []string{"data", "\xff{\"token\": \"secret\""}}).Err())
	env.Exec(`ALTER TABLE live_files ADD CHECK (key NOT LIKE '%poison')`)

	equal(t, "outcomes", bulk(weir.Client, "", `{"commits": [
		{"table": "t", "add": [{"path": "a", "size": 1, "rows": 1}]},
		{"table": "t", "id": "p", "add": [{"path": "poison", "size": 1, "rows": 1}]},
		{"table": "t", "add": [{"path": "b", "size": 1, "rows": 1}]}]}`), []string{"committed", "rejected invalid_request", "committed"})
	letters := weir.DeadLetters("t")
	equal(t, "dead letters", len(letters), 2)
	equal(t, "the entry, less its token", letters[0].Body, "\ufffd{\"token\": \"…\"")
	equal(t, "the commit", letters[1].ID, "p")
}

func TestANewerReleasesEntryIsLeftForIt(t *testing.T) {
	env, weir := start(t, `{}`)
	client, key := stream(t, env)
	id, err := client.XAdd(t.Context(), &goredis.XAddArgs{Stream: key, Values: []string{"data", `{"formatVersion": 1000, "novelty": 1}`}}).Result()
	weirtest.Must(t, err)
	weirtest.Eventually(t, "the table says why it stands still", func() bool { return weir.Table("t").LastError != "" })
	equal(t, "entries", client.XLen(t.Context(), key).Val(), 1)
	weirtest.Must(t, client.XDel(t.Context(), key, id).Err())
	weirtest.Eventually(t, "the error is gone", func() bool { return weir.Table("t").LastError == "" })
}

func TestAnEntryOfManyBatchesResumesWhereItFailed(t *testing.T) {
	t.Parallel()
	var written atomic.Int64
	weir := weirtest.New(t).Start(func(c *server.Config) {
		c.Hook = func(step string) error {
			if step == flush.Written && written.Add(1)%3 == 0 {
				return errCrash
			}
			return nil
		}
	})
	weir.Create("t", `{"batching": {"maxCommits": 1}}`)
	var list api.CommitList
	for _, file := range weirtest.Files("f", 6) {
		list.Commits = append(list.Commits, api.TableCommit{Table: "t", Add: []api.File{file}})
	}
	equal(t, "the last commit", bulk(weir.Client, "", weirtest.JSON(list))[5], "committed")
}

func TestAnErrorEndsEvenIfItsWorkHasNothingLeftToDo(t *testing.T) {
	env, weir := start(t, `{"verifyFiles": false, "schema": [{"name": "v", "type": "long"}]}`)
	weir.Add("t", "f", 1)
	equal(t, "the published version", weir.AwaitPublished("t"), 1)
	env.Exec(`UPDATE tables SET revision = revision + 1, head = jsonb_set(head::jsonb, '{troubles}', $1)`,
		`{"flushing": "x", "planning": "x", "publishing": "x", "writing a snapshot": "x", "cleaning up": "x", "folding a stage": "x"}`)
	weirtest.Eventually(t, "every error has ended", func() bool { return weir.Table("t").LastError == "" })
}
