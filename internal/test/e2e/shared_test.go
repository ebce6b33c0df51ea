package e2e

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/batching/flush"
	"github.com/weir/weir/batching/intake"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/service/repair"
	"github.com/weir/weir/internal/test/weirtest"
	"github.com/weir/weir/storage/postgres/pgtx"
)

const sharers = 12

func sharerName(i int) string { return fmt.Sprint("t", i) }

func sharedKeys(env *weirtest.Env) []string { return env.Keys(env.Stores.Own(objectkey.Shared)) }

// commitToAll adds a stored file to each table in one request, until all have an entry in a shared object.
func commitToAll(t *testing.T, env *weirtest.Env, weir *weirtest.Replica) {
	t.Helper()
	round := 0
	weirtest.Eventually(t, "tables share objects", func() bool {
		var list api.CommitList
		round++
		for i := range sharers {
			path := fmt.Sprint("f", round)
			env.Put(env.Table(sharerName(i)).Location.Join(path), []byte("x"))
			list.Commits = append(list.Commits, api.TableCommit{Table: sharerName(i), Add: []api.File{{Path: path, Size: 1, Rows: 1}}})
		}
		equal(t, "outcomes", slices.Compact(bulk(weir.Client, "", weirtest.JSON(list))), []string{"committed"})
		return env.Count(`SELECT count(DISTINCT table_id) FROM log WHERE object LIKE '%/shared/%'`) == sharers
	})
}

func startSharers(t *testing.T) (*weirtest.Env, *weirtest.Replica) {
	env, weir := start(t, noCompaction)
	for i := range sharers {
		weir.Create(sharerName(i), noCompaction)
	}
	commitToAll(t, env, weir)
	return env, weir
}

func TestASharedObjectStaysUntilItsLastEntryGoes(t *testing.T) {
	env, weir := startSharers(t)
	last := sharerName(sharers - 1)
	var wanted []string
	for _, entry := range weirtest.As[api.LogPage](weir.Do("GET /tables/"+last+"/log", "")).Entries {
		equal(t, "it has one kind of object", entry.Object == nil, entry.SharedObject != nil)
		if at := entry.SharedObject; at != nil {
			wanted = append(wanted, at.Key)
			data := env.Get(env.Stores.Own(at.Key))[at.Offset:][:at.Length]
			equal(t, "its range has its commit", strings.Contains(string(data), entry.Commits[0].ID), true)
		}
	}
	slices.Sort(wanted)
	env.Put(env.Stores.Own(objectkey.NewShared(0)), []byte("never committed"))
	for i := range sharers - 1 {
		if i%2 == 0 {
			weir.Do("DELETE /tables/"+sharerName(i)+"?purge=true", "").Want(204)
		} else {
			weir.Patch(sharerName(i), forgetful)
		}
	}
	weirtest.Eventually(t, "only the last table's entries are left", func() bool {
		return env.Count(`SELECT count(DISTINCT table_id) FROM log WHERE object IS NOT NULL`) == 1 && slices.Equal(sharedKeys(env), wanted)
	})
	files := weir.List(last)
	env.Exec(`DELETE FROM live_files WHERE starts_with(key, $1)`, env.Table(last).ID)
	_, err := repair.Rebuild(t.Context(), env.Stores.ForRepair(), last, io.Discard)
	weirtest.Must(t, err)
	equal(t, "faults", verify(t, env, last), nil)
	equal(t, "rebuilt files", weir.List(last), files)

	weir.Patch(last, forgetful)
	weirtest.Eventually(t, "all shared objects have gone", func() bool { return len(sharedKeys(env)) == 0 })
}

func TestALockedOrPoisonedTableHoldsUpNoOther(t *testing.T) {
	env, weir := startSharers(t)
	env.Exec(`ALTER TABLE live_files ADD CHECK (key NOT LIKE '%poison')`)
	locked := make(chan struct{})
	holding, unlock := context.WithCancel(t.Context())
	defer unlock()
	holder := weirtest.Later(func() error {
		_, err := env.Stores.DB.HeadRows().Change(t.Context(), env.Table("t0").ID, tablestate.Need{}, func(tx *pgtx.Tx) error {
			err := tx.AllowPause(t.Context(), time.Minute)
			close(locked)
			<-holding.Done()
			return err
		})
		return err
	})
	<-locked
	for round := range 3 {
		statuses := together(sharers, func(i int) int {
			wait, path := "20", fmt.Sprint("g", round)
			switch {
			case i == 0:
				wait = "0"
			case i == 1 && round == 1:
				path = "poison"
			}
			return weir.Do("POST /tables/"+sharerName(i)+"/commits?wait="+wait, adding(fmt.Sprint("g", round), path)).Status
		})
		want := append([]int{202}, slices.Repeat([]int{200}, sharers-1)...)
		if round == 1 {
			want[1] = 400
		}
		equal(t, "statuses", statuses, want)
	}
	unlock()
	weirtest.Must(t, holder())
	equal(t, "the locked table's last commit", receipt(weir.Do("GET /tables/t0/commits/g2", "")).Status, "committed")
}

func TestAStalledRoundCannotPointIntoADeletedObject(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	var stalled atomic.Bool
	stall, resume := context.WithCancel(t.Context())
	defer resume()
	weir := env.Start(func(c *server.Config) {
		c.Hook = func(step string) error {
			if step == flush.Written && len(sharedKeys(env)) > 0 {
				stalled.Store(true)
				<-stall.Done()
			}
			return nil
		}
	})
	for i := range sharers {
		weir.Create(sharerName(i), noCompaction)
	}
	sent := 0
	weirtest.Eventually(t, "a round has stalled", func() bool {
		sent++
		together(sharers, func(i int) int {
			return weir.Do("POST /tables/"+sharerName(i)+"/commits?wait=0", adding("", fmt.Sprint(sent))).Status
		})
		return stalled.Load()
	})
	weirtest.Eventually(t, "its object is deleted", func() bool { return len(sharedKeys(env)) == 0 })
	resume()
	for i := range sharers {
		weirtest.Eventually(t, "the commits apply", func() bool { return weir.Table(sharerName(i)).Files == int64(sent) })
		weir.Do("GET /tables/"+sharerName(i)+"/log", "").Want(200)
	}
}

func TestAQueueIsFoundWithoutAskingAboutItsTable(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	doomed := env.Start(func(c *server.Config) { c.Hook = failAt(intake.Queued) })
	doomed.Create("t", noCompaction)
	doomed.Do("POST /tables/t/commits?wait=0", adding("a", "a"))
	doomed.Stop()
	waiting, err := env.Stores.Redis.Waiting(t.Context(), nil)
	weirtest.Must(t, err)
	equal(t, "queues that are found without being asked for", len(waiting)+int(env.Table("t").Version), 1)
}
