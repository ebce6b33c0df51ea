package faults

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// userURL names the user that addUser makes.
func (s redisServer) userURL(password string) string {
	return "redis://weir:" + password + "@" + s.Addr()
}

func (s redisServer) addUser(rights string) {
	s.t.Helper()
	weirtest.Must(s.t, s.admin.ACLSetUser(s.t.Context(), "weir", strings.Fields("on >PASSWORD "+rights)...).Err())
}

func TestARedisUserWhoMayNotReadTheSettings(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) []redisServer{
		"server":  func(t *testing.T) []redisServer { return []redisServer{startRedis(t, guarded)} },
		"cluster": startCluster,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, nodes := weirtest.NewUnmigrated(t), start(t)
			for _, node := range nodes {
				node.addUser("~* &* +@all -@dangerous")
			}
			env.Config.RedisURL = nodes[0].userURL("PASSWORD")
			replica, c := proctest.Current.Serve(env, "replica")
			spread(c, nodes)
			weirtest.Equal(t, "words of an outage", replica.Logged("does not answer"), nil)
			weirtest.Equal(t, "warnings of the settings", len(replica.Logged("settings cannot be checked")), 1)
		})
	}
}

func TestRedisRefusalsNameTheirCause(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, rights, password, logged, told string }{
		{"password", "~* &* +@all", "wrong", "WRONGPASS", "user name or password"},
		{"keys", "~other:* &* +@all", "PASSWORD", "NOPERM", "lacks a right"},
		{"command in a script", "~* &* +@all -hmget", "PASSWORD", "lacks a right", "lacks a right"},
		{"channels", "~* resetchannels +@all", "PASSWORD", "may not publish and subscribe", ""},
		{"subscribing", "~* &* +@all -subscribe", "PASSWORD", "may not publish and subscribe", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			env, redis := weirtest.NewUnmigrated(t), startRedis(t, guarded)
			redis.addUser(test.rights)
			env.Config.RedisURL = redis.userURL(test.password)
			replica, c := proctest.Current.Serve(env, "replica")
			weirtest.Equal(t, "words of an outage", replica.Logged("does not answer"), nil)
			weirtest.Equal(t, "the log names the cause", len(replica.Logged(test.logged)) > 0, true)
			c.Create("t", `{}`)
			reply := c.Do("POST /tables/t/commits", weirtest.Adding("a"))
			if test.told == "" {
				reply.Want(http.StatusOK)
			} else {
				reply.WantProblem(http.StatusServiceUnavailable, "unavailable", test.told)
			}
		})
	}
}

// fromManual returns the first group of a pattern in the manual of operations.
func fromManual(t *testing.T, pattern string) string {
	t.Helper()
	manual, err := os.ReadFile(filepath.Join(weirtest.Root(), "docs", "operations.md"))
	weirtest.Must(t, err)
	found := regexp.MustCompile(pattern).FindSubmatch(manual)
	if found == nil {
		t.Fatalf("the manual has nothing like %s", pattern)
	}
	return string(found[1])
}

func TestTheManualsRightsAreEnough(t *testing.T) {
	t.Parallel()
	env, redis := weirtest.NewUnmigrated(t), startRedis(t, guarded)
	redis.addUser(fromManual(t, `ACL SETUSER weir on >PASSWORD (.*)`))
	env.Config.RedisURL = redis.userURL("PASSWORD")
	// Roles belong to the whole server, so this one is named after the test's database.
	name := env.Config.Bucket
	env.Exec(`REVOKE ALL ON DATABASE ` + name + ` FROM PUBLIC; REVOKE ALL ON SCHEMA public FROM PUBLIC`)
	env.Exec(strings.ReplaceAll(fromManual(t, "(CREATE ROLE weir [^`]*)"), "weir", name))
	database, err := url.Parse(env.Config.PostgresURL)
	weirtest.Must(t, err)
	database.User = url.UserPassword(name, "PASSWORD")
	env.Config.PostgresURL = database.String()

	replica, c := proctest.Current.Serve(env, "replica")
	env.Migrate()
	endure(t, env, c, func() {
		c.Create("t", `{}`)
		c.Do("PUT /tables/t/stages/s", "").Want(http.StatusCreated)
		c.Do("POST /tables/t/stages/s/changes", weirtest.Adding("a")).Want(http.StatusOK)
		c.Do("POST /tables/t/stages/s/publish", "").Want(http.StatusOK)
		c.Do("DELETE /tables/t?purge=true", "").Want(http.StatusNoContent)
	})
	weirtest.Eventually(t, "the deleted table is cleaned up", func() bool { return env.Count(`SELECT count(*) FROM tables WHERE name = 't'`) == 0 })

	weirtest.Equal(t, "errors", replica.Logged("level=ERROR"), nil)
	weirtest.Equal(t, "warnings of Redis", replica.Logged("Redis"), nil)
	refused, err := redis.admin.ACLLog(t.Context(), 100).Result()
	weirtest.Must(t, err)
	for _, entry := range refused {
		t.Errorf("Redis refused the %s %s", entry.Reason, entry.Object)
	}
}
