package faults

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/localstack"
	"github.com/weir/weir/internal/weirtest"
)

const redisPassword = "0123456789"

// redisServer is a Redis with settings of the test's choice.
type redisServer struct {
	*process
	admin *goredis.Client
}

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// startRedis takes lines of redis.conf, in which PORT stands for the server's.
func startRedis(t *testing.T, settings string, flags ...string) redisServer {
	t.Helper()
	path, err := localstack.Find("redis-server")
	weirtest.Must(t, err)
	addr := freeAddr(t)
	config := writeFile(t, "redis.conf", strings.ReplaceAll("bind 127.0.0.1\nport PORT\n"+settings+"\n", "PORT", port(addr)))
	options := &goredis.Options{Addr: addr}
	if strings.Contains(settings, "requirepass") {
		options.Password = redisPassword
	}
	server := redisServer{
		process: run(t, "redis-"+port(addr), localstack.Command{Path: path, Args: append([]string{config}, flags...), Dir: filepath.Dir(config), Addr: addr}),
		admin:   goredis.NewClient(options),
	}
	t.Cleanup(func() { _ = server.admin.Close() })
	return server
}

// guarded are the settings of a durable Redis with a password.
const guarded = "appendonly yes\nappendfsync always\nrequirepass " + redisPassword + "\nmasterauth " + redisPassword + "\n"

func startCluster(t *testing.T) (nodes []redisServer) {
	t.Helper()
	const size, slots = 3, 16384
	ctx := t.Context()
	var firstBus string
	for i := range size {
		bus := port(freeAddr(t))
		node := startRedis(t, guarded+"cluster-enabled yes\ncluster-port "+bus)
		weirtest.Must(t, node.admin.ClusterAddSlotsRange(ctx, i*slots/size, (i+1)*slots/size-1).Err())
		if nodes = append(nodes, node); i == 0 {
			firstBus = bus
		} else {
			weirtest.Must(t, node.admin.Do(ctx, "CLUSTER", "MEET", "127.0.0.1", port(nodes[0].Addr()), firstBus).Err())
		}
	}
	for _, node := range nodes {
		weirtest.Eventually(t, "the cluster has formed", func() bool {
			return strings.Contains(node.admin.ClusterInfo(ctx).Val(), "cluster_state:ok")
		})
	}
	return nodes
}

// endure runs writers and a compactor through a disruption, and checks all that they were told.
func endure(t *testing.T, env *weirtest.Env, c *weirtest.Client, disrupt func()) {
	t.Helper()
	book, tables := newLedger(), []api.Table{createTable(c, "a", ""), createTable(c, "b", "")}
	c.Compactor()
	finish := startWriters(env, c.URL, book, 1, 4, tables...)
	awaitCommits(t, book, commitsPerBurst)
	disrupt()
	awaitCommits(t, book, commitsPerBurst)
	finish()
	for _, created := range tables {
		audit(env, c, book, created.Name)
	}
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	env, nodes := weirtest.New(t), startCluster(t)
	login := "://:" + redisPassword + "@"
	env.Config.RedisURL = "redis+cluster" + login + nodes[0].Addr() + "?addr=" + nodes[1].Addr()
	_, named := serve(env, "named")
	env.Config.RedisURL = "redis" + login + nodes[2].Addr()
	_, detected := serve(env, "detected")

	// Tables are made until every node has served a queue.
	for i, idle := 0, nodes; len(idle) > 0; i++ {
		name := fmt.Sprint("t", i)
		named.Create(name, `{}`)
		named.Add(name, "a", 1)
		detected.Add(name, "b", 1)
		if strings.Contains(idle[0].admin.Info(t.Context(), "commandstats").Val(), "cmdstat_xadd") {
			idle = idle[1:]
		}
	}
	endure(t, env, detected, func() {
		for _, node := range nodes {
			weirtest.Must(t, node.Kill())
			weirtest.Must(t, node.Start(t.Context()))
		}
	})
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	primary := startRedis(t, guarded+"repl-diskless-sync-delay 0")
	standby := startRedis(t, guarded+"replicaof 127.0.0.1 "+port(primary.Addr()))
	has := func(server redisServer, section, text string) func() bool {
		return func() bool { return strings.Contains(server.admin.Info(t.Context(), section).Val(), text) }
	}
	weirtest.Eventually(t, "the standby follows", has(standby, "replication", "master_link_status:up"))
	sentinel := startRedis(t, fmt.Sprintf(`requirepass %[2]s
		sentinel monitor queues 127.0.0.1 %[1]s 1
		sentinel auth-pass queues %[2]s
		sentinel down-after-milliseconds queues 2000
		sentinel failover-timeout queues 5000`, port(primary.Addr()), redisPassword), "--sentinel")
	weirtest.Eventually(t, "the sentinel knows the standby", has(sentinel, "sentinel", "slaves=1"))

	// The first sentinel is down. The password before the @ is the sentinels', and the other the servers'.
	env.Config.RedisURL = fmt.Sprintf("redis+sentinel://:%[3]s@%[1]s?addr=%[2]s&master_name=queues&password=%[3]s", freeAddr(t), sentinel.Addr(), redisPassword)
	_, c := serve(env, "replica")
	endure(t, env, c, func() {
		weirtest.Must(t, primary.Kill())
		weirtest.Eventually(t, "the standby takes over", has(standby, "replication", "role:master"))
		// It comes back believing that it is still the primary.
		weirtest.Must(t, primary.Start(t.Context()))
	})
}

func TestInstallationsShareARedisWithoutMeeting(t *testing.T) {
	t.Parallel()
	ours, theirs := weirtest.New(t), weirtest.New(t)
	weirtest.Equal(t, "their Redis", theirs.Config.RedisURL, ours.Config.RedisURL)
	us, them := ours.Start(), theirs.Start()
	us.Create("t", `{"batching": {"windowMs": 60000}}`)
	them.Create("t", `{}`)

	us.Do("POST /tables/t/commits?wait=0", weirtest.JSON(api.Commit{ID: "same", Add: weirtest.Files("ours", 1)})).Want(http.StatusAccepted)
	them.Do("GET /tables/t/commits/same", "").WantProblem(http.StatusNotFound, "commit_not_found")
	them.Commit("t", api.Commit{ID: "same", Add: weirtest.Files("theirs", 1)})
	weirtest.Equal(t, "their files", weirtest.Paths(them.List("t")), []string{"theirs000000"})
	them.Do("DELETE /tables/t", "").Want(http.StatusNoContent)

	us.Patch("t", `{"batching": {"windowMs": 0}}`)
	awaitCalm(t, us.Client, "t")
	weirtest.Equal(t, "our files", weirtest.Paths(us.List("t")), []string{"ours000000"})
}
