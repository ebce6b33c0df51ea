package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	queueBound = 4
	// quick is far above the few seconds that a refusal may take, and far below the wait that the request allows.
	quick = 15 * time.Second
	// outageLength outlasts a lease of one second, and many tries of every background loop.
	outageLength = 3 * time.Second
)

func quickly(t *testing.T, what string, call func()) {
	t.Helper()
	start := time.Now()
	if call(); time.Since(start) > quick {
		t.Errorf("%s took %s", what, time.Since(start))
	}
}

func awaitCalm(t *testing.T, c *weirtest.Client, name string) {
	t.Helper()
	weirtest.Eventually(t, "the queue is flushed and the error gone", func() bool {
		now := c.Table(name)
		return now.Queued == 0 && now.LastError == ""
	})
}

// wantNoFlood requires that the log has told of an outage, and of each work's failure only once or so.
func wantNoFlood(t *testing.T, replica *proctest.Process) {
	t.Helper()
	said := counts{}
	for _, line := range append(replica.Logged("level=ERROR"), replica.Logged("level=WARN")...) {
		_, message, _ := strings.Cut(line, "msg=")
		message, _, _ = strings.Cut(message, " error=")
		if strings.HasPrefix(message, `"a request failed"`) {
			message = "a request failed in " + line[:len("time="+time.DateTime)]
		}
		said[message]++
	}
	for message, times := range said {
		// A work may fail just as the store goes, and find nothing to do on its next try.
		if times > 2 {
			t.Errorf("the log says %d times: %s", times, message)
		}
	}
	if len(said) == 0 {
		t.Error("the log says nothing of the outage")
	}
}

func TestOutages(t *testing.T) {
	t.Parallel()
	env := weirtest.NewAlone(t)
	// Each part starts a replica of its own, for a log of its own.
	begin := func(t *testing.T, name, settings string) (*proctest.Process, *weirtest.Client) {
		// A part that failed may have left a store down.
		weirtest.Must(t, errors.Join(env.Stack.Postgres.Start(t.Context()), env.Stack.Redis.Start(t.Context()), env.Stack.S3.Start(t.Context())))
		part := *env
		part.T = t
		replica, c := proctest.Current.Serve(&part, "replica", "--max-queued-commits", fmt.Sprint(queueBound))
		c.Create(name, settings)
		c.Add(name, "before", 2)
		return replica, c
	}
	stores := map[string]*localstack.Process{"object store": env.Stack.S3, "Postgres": env.Stack.Postgres}
	for words, store := range stores {
		t.Run("commits queue without "+words, func(t *testing.T) {
			name := strings.ToLower(strings.Fields(words)[0])
			replica, c := begin(t, name, `{}`)
			awaitCalm(t, c, name)
			commits := "POST /tables/" + name + "/commits?wait=0"
			weirtest.Must(t, store.Kill())
			for i := range queueBound {
				c.Do(commits, weirtest.Adding(fmt.Sprint("during", i))).Want(http.StatusAccepted)
			}
			if beyond := c.Do(commits, weirtest.Adding("beyond")); store == env.Stack.Postgres {
				// Only Postgres could tell that no earlier copy has been committed.
				beyond.WantProblem(http.StatusServiceUnavailable, "unavailable", "queue is full")
			} else {
				beyond.WantProblem(http.StatusTooManyRequests, "queue_full")
			}
			c.Do(commits, weirtest.Adding("during0")).Want(http.StatusAccepted)
			c.AwaitLastError(name, words)
			weirtest.Equal(t, "queued", c.Table(name).Queued, queueBound)
			time.Sleep(outageLength)
			wantNoFlood(t, replica)

			weirtest.Must(t, store.Start(t.Context()))
			awaitCalm(t, c, name)
			weirtest.Equal(t, "files", c.Table(name).Files, 2+queueBound)
			c.Do("GET /tables/"+name+"/commits/beyond", "").WantProblem(http.StatusNotFound, "commit_not_found")
		})
	}

	t.Run("reads work without Redis", func(t *testing.T) {
		replica, c := begin(t, "redis", `{}`)
		judged := weirtest.JSON(api.Commit{Add: weirtest.Files("before", 2)})
		for _, fail := range []func() error{func() error { return env.Stack.Redis.Signal(syscall.SIGSTOP) }, env.Stack.Redis.Kill} {
			weirtest.Must(t, fail())
			quickly(t, "the refusal", func() {
				reply := c.Do("POST /tables/redis/commits?wait=25", weirtest.Adding("during")).WantProblem(http.StatusServiceUnavailable, "unavailable", "Redis")
				weirtest.Equal(t, "Retry-After is set", reply.Header.Get("Retry-After") != "", true)
			})
			weirtest.Equal(t, "files", len(c.List("redis")), 2)
			c.Do("GET /tables/redis/log?wait=0", "").Want(http.StatusOK)
			c.Do("GET /readyz", "").Want(http.StatusOK)
			c.AwaitLastError("redis", "Redis")
		}
		c.Do("POST /tables/redis/commits", judged).Want(http.StatusOK)
		wantNoFlood(t, replica)

		weirtest.Must(t, env.Stack.Redis.Start(t.Context()))
		_, err := c.Conn.CommitAndWait(t.Context(), "redis", api.Commit{ID: "during", Add: weirtest.Files("during", 1)})
		weirtest.Must(t, err)
		awaitCalm(t, c, "redis")
	})

	t.Run("no attempt is used up", func(t *testing.T) {
		_, c := begin(t, "jobs", `{"compaction": {"ratio": 1, "minFiles": 2, "leaseSeconds": 2, "maxAttempts": 1}}`)
		// With one attempt allowed, any that counted would park the job, and no lease would follow.
		for _, store := range []*localstack.Process{env.Stack.Postgres, env.Stack.Redis} {
			c.Lease()
			weirtest.Must(t, store.Kill())
			time.Sleep(outageLength)
			weirtest.Must(t, store.Start(t.Context()))
			awaitCalm(t, c, "jobs")
		}
		c.Patch("jobs", `{"compaction": {"leaseSeconds": 60}}`)
		job := c.Lease()
		weirtest.Must(t, env.Stack.S3.Kill())
		c.Fail(job, api.Failure{Reason: "cannot read"})
		weirtest.Must(t, env.Stack.S3.Start(t.Context()))
		c.Complete(c.Lease()).Want(http.StatusOK)
	})
}

func TestFlushingOutlivesConnectionsThatGoSilent(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"Postgres", "Redis", "MinIO"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			const tables = 16
			env := weirtest.New(t)
			config := &env.Config
			w := reroute(t, map[string]*string{"Postgres": &config.PostgresURL, "Redis": &config.RedisURL, "MinIO": &config.S3.Endpoint}[store])
			_, c := proctest.Current.Serve(env, "replica", "--workers", fmt.Sprint(tables))
			var list api.CommitList
			for i := range tables {
				list.Commits = append(list.Commits, api.TableCommit{Table: c.Create(fmt.Sprint("t", i), `{}`).Name, Add: weirtest.Files("before", 1)})
			}
			// Slow replies make the replica open many connections, which then lie idle.
			w.replies.trap.Store(&trap{delay: 100 * time.Millisecond, spring: func() {}})
			_, err := c.Conn.CommitAllAndWait(t.Context(), list)
			weirtest.Must(t, err)
			w.replies.trap.Store(nil)

			w.silence()
			ctx, cancel := context.WithTimeout(t.Context(), 2*quick)
			defer cancel()
			_, err = c.Conn.CommitAndWait(ctx, "t0", api.Commit{Add: weirtest.Files("after", 1)})
			weirtest.Must(t, err)
		})
	}
}

func TestWarnsOfARedisThatCanLoseCommits(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	safe, _ := proctest.Current.Serve(env, "safe")
	weirtest.Equal(t, "warnings", safe.Logged("level=WARN"), nil)
	for advice, settings := range map[string]string{
		"maxmemory-policy noeviction": "maxmemory-policy allkeys-lru\nappendonly yes\nappendfsync always",
		"appendonly yes":              "appendonly no",
		"appendfsync always":          "appendonly yes\nappendfsync everysec",
	} {
		env.Config.RedisURL = "redis://" + startRedis(t, settings).Addr()
		replica, _ := proctest.Current.Serve(env, "advised to set "+advice)
		warnings := replica.Logged("level=WARN")
		if len(warnings) != 1 || !strings.Contains(warnings[0], "set "+advice) {
			t.Errorf("with %q, the warnings are %q", settings, warnings)
		}
	}
}

func TestAnErrorOfIcebergsMetadataEndsWithoutALoad(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	weir := env.Start()
	weir.Create("t", `{"schema": [{"name": "id", "type": "long"}]}`)
	weir.Do("GET /iceberg/v1/namespaces/default/tables/t", "").Want(http.StatusOK)
	weir.Stop()
	env.Exec(`UPDATE tables SET revision = revision + 1, head = (head::jsonb || jsonb_build_object($1::text, $2::text::jsonb))::json`,
		"troubles", `{"publishing as Iceberg": "down", "cleaning up Iceberg metadata": "down"}`)
	weirtest.Equal(t, "errors", len(env.Table("t").WorkErrors), 2)
	weir.Restart()
	weirtest.Eventually(t, "the errors end", func() bool { return len(env.Table("t").WorkErrors) == 0 })
}
