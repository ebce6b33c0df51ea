package faults

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// setPostgres changes a setting of the whole server.
func setPostgres(env *weirtest.Env, name, value string) {
	env.T.Helper()
	env.Exec(`ALTER SYSTEM SET ` + name + ` = '` + value + `'`)
	env.Exec(`SELECT pg_reload_conf()`)
	weirtest.Eventually(env.T, "Postgres has set "+name, func() bool { return env.Count(`SELECT (current_setting($1) = $2)::integer`, name, value) == 1 })
}

func TestCommitsWaitForTheDiskWhateverPostgresDefaultsTo(t *testing.T) {
	t.Parallel()
	for set, want := range map[string]string{"off": "on", "local": "on", "remote_apply": "remote_apply"} {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			env := weirtest.NewUnmigrated(t)
			env.Exec(`ALTER DATABASE ` + env.Config.Bucket + ` SET synchronous_commit = ` + set)
			replica, c := proctest.Current.Serve(env, "replica")
			env.Exec(`ALTER TABLE log ADD COLUMN setting text DEFAULT current_setting('synchronous_commit')`)
			c.Create("t", `{}`)
			c.Add("t", "a", 1)
			weirtest.Equal(t, "entries committed with "+want, env.Count(`SELECT count(*) FROM log WHERE setting = $1`, want), 1)
			weirtest.Equal(t, "warnings", replica.Logged("level=WARN"), nil)
		})
	}
}

func TestPostgresWithoutFsyncIsWarnedOf(t *testing.T) {
	t.Parallel()
	env := weirtest.NewAloneUnmigrated(t)
	setPostgres(env, "fsync", "off")
	replica, _ := proctest.Current.Serve(env, "replica")
	weirtest.Equal(t, "warnings", len(replica.Logged("set fsync on")), 1)
}

// cancelWaits cancels every wait for a standby, until the returned function is called.
func cancelWaits(env *weirtest.Env) (stop func()) {
	conn, err := pgx.Connect(env.T.Context(), env.Config.PostgresURL)
	weirtest.Must(env.T, err)
	return env.Background(func(ctx context.Context) error {
		for loop.Sleep(ctx, 20*time.Millisecond) {
			_, err := conn.Exec(context.WithoutCancel(ctx), `SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
			if err != nil {
				return err
			}
		}
		return conn.Close(context.WithoutCancel(ctx))
	})
}

func TestNothingIsCommittedBeforeTheStandbyHasIt(t *testing.T) {
	t.Parallel()
	env := weirtest.NewAloneUnmigrated(t)
	standby, err := env.Stack.StartStandby(t.Context())
	weirtest.Must(t, err)
	setPostgres(env, "synchronous_standby_names", "*")
	_, c := proctest.Current.Serve(env, "replica")
	for _, name := range []string{"queued", "direct", "staged"} {
		c.Create(name, `{}`)
	}
	c.Do("PUT /tables/staged/stages/s", "").Want(http.StatusCreated)
	c.Do("POST /tables/staged/stages/s/changes", weirtest.Adding("a")).Want(http.StatusOK)

	// Publishing first freezes the stage, which needs the standby. So it is begun now, and held up before its commit.
	blocker, err := pgx.Connect(t.Context(), env.Config.PostgresURL)
	weirtest.Must(t, err)
	_, err = blocker.Exec(t.Context(), `BEGIN; SELECT FROM tables WHERE name = 'staged' FOR UPDATE`)
	weirtest.Must(t, err)
	published := weirtest.Later(func() weirtest.Reply { return c.Do("POST /tables/staged/stages/s/publish", "") })
	weirtest.Eventually(t, "the stage is frozen", func() bool { return env.Count(`SELECT count(*) FROM stages WHERE state = 'publishing'`) == 1 })

	weirtest.Must(t, standby.Signal(syscall.SIGSTOP))
	stopCancelling := cancelWaits(env)
	weirtest.Must(t, blocker.Close(t.Context()))
	if published().Status == http.StatusOK {
		t.Error("a stage is published while the standby is frozen")
	}
	requests := []struct{ name, route, body string }{
		{"a commit", "POST /tables/queued/commits?wait=1", weirtest.Adding("a")},
		{"its status", "GET /tables/queued/commits/a?wait=0", ""},
		{"a transaction", "POST /tables/direct/transactions", `{"id": "one", "commits": [` + weirtest.Adding("a") + `]}`},
		{"a stage", "POST /tables/staged/stages/s/publish", ""},
	}
	committed := func(route, body string) bool {
		return strings.Contains(string(c.Do(route, body).Body), `"status":"committed"`)
	}
	wantNone := func(when string) {
		for _, request := range requests {
			if committed(request.route, request.body) {
				t.Errorf("%s, %s, is committed while the standby is frozen", request.name, when)
			}
		}
	}
	wantNone("at first")
	weirtest.Eventually(t, "the primary alone has all three", func() bool { return env.Count(`SELECT count(*) FROM verdicts`) == 3 })
	wantNone("when it is read back")

	stopCancelling()
	weirtest.Must(t, standby.Signal(syscall.SIGCONT))
	for _, request := range requests {
		weirtest.Eventually(t, request.name+" is committed", func() bool { return committed(request.route, request.body) })
	}
	weirtest.Equal(t, "log entries", env.Count(`SELECT count(*) FROM log`), 3)
}
