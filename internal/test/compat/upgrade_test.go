package compat

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func (r replica) upgradeIsUnderWay() bool { return r.Metric("weir_upgrade_under_way") == 1 }

func TestNewStateSurvivesTheWritesOfAnOlderReplica(t *testing.T) {
	t.Parallel()
	old := startReleased(t)
	current := serve(old.env, proctest.Current)
	env := old.env
	env.Migrate()
	current.Create("t", `{"schema": [{"name": "a", "type": "long"}, {"name": "b", "type": {"type": "array", "elementType": "long"}}]}`)
	// The ids are not those that counting would give, and the last two members are of a release that is yet to come.
	env.Exec(`UPDATE tables SET revision = revision + 1,
		head = head::jsonb || '{"cursors": {"other": 0}, "novelty": [1]}',
		settings = jsonb_set(settings::jsonb || '{"fieldIds": [7, 3, 5]}', '{compaction,novelty}', '"kept"')`)

	for i, writer := range []replica{old, current} {
		writer.Add("t", fmt.Sprint(i), 1)
		writer.Patch("t", fmt.Sprintf(`{"compaction": {"minFiles": %d}}`, 20+i))
		writer.Patch("t", `{"schema": [{"name": "a", "type": "long"}, {"name": "b", "type": {"type": "array", "elementType": "long"}},
			{"name": "c", "type": "string"}]}`)

		stored := env.Table("t")
		weirtest.Equal(t, "the writer's own changes", []int64{stored.Files, stored.Compaction.MinFiles}, []int64{int64(1 + i), int64(20 + i)})
		weirtest.Equal(t, "field ids", stored.Schema.IDs(), []int{7, 3, 5, 8})
		weirtest.Equal(t, "cursors", stored.Cursors, map[string]int64{"other": 0})
		weirtest.Equal(t, "tables that have both unknown members", env.Count(`
			SELECT count(*) FROM tables WHERE head->'novelty'->>0 = '1' AND settings->'compaction'->>'novelty' = 'kept'`), 1)
	}
}

func TestAnOlderReplicaThatComesBackHarmsNothing(t *testing.T) {
	t.Parallel()
	old := startReleased(t)
	old.Create("t", `{"schema": [{"name": "a", "type": "long"}]}`)
	current := serve(old.env, proctest.Current)
	env := old.env
	env.Exec(`UPDATE running_levels SET seen_at = now() - interval '1 day' WHERE level = 1`)
	weirtest.Eventually(t, "the older replica gives a sign of life", func() bool {
		return env.Count(`SELECT count(*) FROM running_levels WHERE level = 1 AND seen_at > now() - interval '1 hour'`) == 1
	})
	weirtest.Equal(t, "under way beside an older replica", current.upgradeIsUnderWay(), true)

	weirtest.Must(t, old.process.Signal(syscall.SIGSTOP))
	weirtest.Eventually(t, "the upgrade is complete", func() bool { return !current.upgradeIsUnderWay() })
	weirtest.Must(t, old.process.Signal(syscall.SIGCONT))

	weirtest.Eventually(t, "the older replica says what is wrong", func() bool {
		return len(old.process.Logged("a newer release of Weir has taken over")) > 0
	})
	old.Do("PATCH /tables/t", `{"compaction": {"minFiles": 20}}`).Want(http.StatusServiceUnavailable)
	old.Do("PUT /tables/t/stages/s", "").Want(http.StatusServiceUnavailable)
	old.Do("PUT /tables/other", `{}`).Want(http.StatusServiceUnavailable)
	old.Do("DELETE /tables/t", "").Want(http.StatusServiceUnavailable)
	weirtest.Equal(t, "minFiles", *current.Table("t").Compaction.MinFiles, 10)

	// What it still accepts is judged by the newer replica, and is no dead letter.
	accepted := weirtest.As[api.Receipt](old.Do("POST /tables/t/commits?wait=0", `{`+adds("late")+`}`))
	weirtest.Equal(t, "a commit through the older replica", current.verdict(accepted), "committed")
	current.AwaitPublished("t")
	weirtest.Equal(t, "dead letters", env.Count(`SELECT count(*) FROM dead_letters`), 0)
}

func TestAFreshInstallationNeverWaits(t *testing.T) {
	t.Parallel()
	weirtest.Equal(t, "under way", startCurrent(t).upgradeIsUnderWay(), false)
}

func TestABlockedMigrationLeavesOlderReplicasServing(t *testing.T) {
	t.Parallel()
	old := startReleased(t)
	old.Create("t", `{}`)
	backup, err := pgx.Connect(t.Context(), old.env.Config.PostgresURL)
	weirtest.Must(t, err)
	_, err = backup.Exec(t.Context(), `BEGIN; LOCK TABLE tables IN ACCESS SHARE MODE`)
	weirtest.Must(t, err)

	command := proctest.Current.ServeCommand(t, old.env.Config.StoreConfig)
	addr := command.Addr
	command.Addr = "" // it will not listen for a while
	current := proctest.Run(t, "current", command)
	weirtest.Eventually(t, "the newer replica says what it waits for", func() bool { return len(current.Logged("waiting to migrate")) > 0 })
	old.Add("t", "meanwhile", 1)

	weirtest.Must(t, backup.Close(t.Context()))
	client := old.env.Client("http://"+addr, "")
	weirtest.Eventually(t, "the newer replica serves", func() bool { return client.Do("GET /readyz", "").Status == http.StatusOK })
	weirtest.Equal(t, "files", client.Table("t").Files, 1)
}
