package compat

import (
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestAnOlderReplicaThatComesBackHarmsNothing(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		old := startReleased(t, release)
		old.Create("t", `{"schema": [{"name": "a", "type": "long"}], "verifyFiles": false}`)
		current := serve(old.env, proctest.Current)
		env := old.env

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
	})
}

func TestABlockedMigrationLeavesOlderReplicasServing(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		old := startReleased(t, release)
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
	})
}
