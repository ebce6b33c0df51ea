package faults

import (
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestShutdownAnswersPollsAndFinishesTheFlush(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	stores := env.Config.StoreConfig
	minio := reroute(t, &stores.S3.Endpoint)
	replica := proctest.Run(t, "replica", proctest.Current.ServeCommand(t, stores, "--max-wait", "60"))
	c := env.Client(replica.URL(), "")
	created := c.Create("t", `{}`)
	poll := weirtest.Later(func() weirtest.Reply { return c.Do("GET /jobs?wait=60", "") })
	weirtest.Eventually(t, "the poll is parked", func() bool { return c.Metric("weir_parked_polls") == 1 })

	writing := make(chan struct{}, 1)
	minio.requests.trap.Store(&trap{bait: flushOf(env, created), delay: 500 * time.Millisecond, spring: func() { writing <- struct{}{} }})
	commit := weirtest.Later(func() weirtest.Reply { return c.Do("POST /tables/t/commits?wait=60", weirtest.Adding("a")) })
	<-writing
	minio.requests.trap.Store(nil)
	replica.Terminate()

	weirtest.Equal(t, "jobs", len(weirtest.As[api.JobPage](poll().Want(http.StatusOK)).Jobs), 0)
	if reply := commit(); reply.Status != http.StatusOK {
		reply.Want(http.StatusAccepted)
	}
	weirtest.Equal(t, "the version, with no replica left to flush", env.Table("t").Version, 1)
}

func TestShutdownWithAHungStore(t *testing.T) {
	t.Parallel()
	env := weirtest.NewAlone(t)
	replica, c := proctest.Current.Serve(env, "replica")
	c.Create("t", `{}`)
	for i, store := range []*localstack.Process{env.Stack.Postgres, env.Stack.Redis, env.Stack.S3} {
		if store.PID() == 0 {
			continue // the embedded S3 server cannot be frozen
		}
		id := fmt.Sprint("c", i)
		weirtest.Must(t, store.Signal(syscall.SIGSTOP))
		if reply := c.Do("POST /tables/t/commits?wait=0.2", weirtest.Adding(id)); reply.Status != http.StatusAccepted {
			reply.WantProblem(http.StatusServiceUnavailable, "unavailable")
		}
		replica.Terminate()

		weirtest.Must(t, store.Signal(syscall.SIGCONT))
		weirtest.Must(t, replica.Start(t.Context()))
		c.Commit("t", api.Commit{ID: id, Add: weirtest.Files(id, 1)})
		weirtest.Equal(t, "files", len(c.List("t")), i+1)
	}
}

func TestReplicasThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	env.Exec(`DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	// Migrations are safe to repeat, so only a trigger can tell how often one ran.
	env.Exec(`
		CREATE TABLE statements (query text, backend integer);
		CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS
			'BEGIN INSERT INTO statements VALUES (current_query(), pg_backend_pid()); END';
		CREATE EVENT TRIGGER noting ON ddl_command_end EXECUTE FUNCTION note()`)
	stores := env.Config.StoreConfig
	stores.Bucket += "-new"
	replicas := make([]*proctest.Process, 4)
	var starts errgroup.Group
	for i := range replicas {
		command := proctest.Current.ServeCommand(t, stores)
		starts.Go(func() (err error) {
			replicas[i], err = proctest.TryRun(t, fmt.Sprint("replica-", i), command)
			return err
		})
	}
	weirtest.Must(t, starts.Wait())
	weirtest.Equal(t, "the most sessions that ran one migration",
		env.Count(`SELECT max(n) FROM (SELECT count(DISTINCT backend) n FROM statements GROUP BY query) runs`), 1)
	env.Client(replicas[0].URL(), "").Create("t", `{}`)
	for i, replica := range replicas {
		env.Client(replica.URL(), "").Add("t", fmt.Sprint(i), 1)
	}
}

func TestARollingRestartGivesClientsNoError(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	first, _ := proctest.Current.Serve(env, "first")
	second, direct := proctest.Current.Serve(env, "second")
	direct.Create("t", `{"compaction": {"enabled": false}}`)
	conn := env.Client(proctest.Balance(t, proctest.FreeAddr(t), first, second).URL(), "").Conn

	var commits atomic.Int64
	var stopping atomic.Bool
	load, ctx := errgroup.WithContext(t.Context())
	for writer := range 4 {
		load.Go(func() error {
			// Each commit replaces the writer's file, so one that applied twice or not at all would be rejected.
			var previous []string
			for n := 0; !stopping.Load() && loop.Sleep(ctx, 50*time.Millisecond); n++ {
				files := weirtest.Files(fmt.Sprint(writer, "-", n), 1)
				if _, err := conn.CommitAndWait(ctx, "t", api.Commit{Add: files, Remove: previous}); err != nil {
					t.Errorf("commit: %v", err)
					return err
				}
				if err := api.Check(conn.ListFilesWithResponse(ctx, "t", nil)); err != nil {
					t.Errorf("list: %v", err)
					return err
				}
				previous = weirtest.Paths(files)
				commits.Add(1)
			}
			return nil
		})
	}
	t.Cleanup(func() { _ = load.Wait() })
	for _, replica := range []*proctest.Process{first, second, first, second} {
		awaitCommits(t, &commits, commitsPerBurst)
		replica.Terminate()
		weirtest.Must(t, replica.Start(t.Context()))
	}
	awaitCommits(t, &commits, commitsPerBurst)
	stopping.Store(true)
	weirtest.Must(t, load.Wait())
	weirtest.Equal(t, "files", len(direct.List("t")), 4)
}

func TestHangupReloadsTokens(t *testing.T) {
	t.Parallel()
	const old, fresh = "old-0123456789abcdef", "new-0123456789abcdef"
	env, tokens := weirtest.New(t), proctest.WriteFile(t, "tokens", "admin "+old)
	replica, _ := proctest.Current.Serve(env, "replica", "--tokens-file", tokens)
	status := func(token string) int { return env.Client(replica.URL(), token).Do("GET /tables", "").Status }
	reload := func(text, logged string) {
		weirtest.Must(t, os.WriteFile(tokens, []byte(text), 0o600))
		weirtest.Must(t, replica.Signal(syscall.SIGHUP))
		weirtest.Eventually(t, "the log says "+logged, func() bool { return len(replica.Logged(logged)) > 0 })
	}
	weirtest.Equal(t, "at first", []int{status(old), status(fresh)}, []int{200, 401})
	reload("admin "+fresh, "reloaded the tokens")
	weirtest.Equal(t, "after a reload", []int{status(old), status(fresh)}, []int{401, 200})
	reload(old+" admin", "the tokens stay as they were")
	weirtest.Equal(t, "after a faulty file", []int{status(old), status(fresh)}, []int{401, 200})
	weirtest.Equal(t, "lines with a token", replica.Logged("0123456789abcdef"), nil)
}
