package faults

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const redisPassword = "0123456789"

// redisServer is a Redis with settings of the test's choice.
type redisServer struct {
	*proctest.Process
	t     testing.TB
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
	addr := proctest.FreeAddr(t)
	config := proctest.WriteFile(t, "redis.conf", strings.ReplaceAll("bind 127.0.0.1\nport PORT\n"+settings+"\n", "PORT", port(addr)))
	options := &goredis.Options{Addr: addr}
	if strings.Contains(settings, "requirepass") {
		options.Password = redisPassword
	}
	server := redisServer{
		t:       t,
		Process: proctest.Run(t, "redis-"+port(addr), localstack.Command{Path: path, Args: append([]string{config}, flags...), Dir: filepath.Dir(config), Addr: addr}),
		admin:   goredis.NewClient(options),
	}
	t.Cleanup(func() { _ = server.admin.Close() })
	return server
}

// guarded are the settings of a durable Redis with a password.
const guarded = "appendonly yes\nappendfsync always\nrequirepass " + redisPassword + "\nmasterauth " + redisPassword + "\n"

// startNode starts a node of a cluster, and introduces it to those that are there.
func startNode(t *testing.T, others []redisServer) redisServer {
	t.Helper()
	bus := port(proctest.FreeAddr(t))
	node := startRedis(t, guarded+"cluster-enabled yes\ncluster-node-timeout 2000\nrepl-diskless-sync-delay 0\ncluster-port "+bus)
	for _, other := range others {
		weirtest.Must(t, other.admin.Do(t.Context(), "CLUSTER", "MEET", "127.0.0.1", port(node.Addr()), bus).Err())
	}
	return node
}

func startCluster(t *testing.T) (nodes []redisServer) {
	t.Helper()
	const size, slots = 3, 16384
	for i := range size {
		nodes = append(nodes, startNode(t, nodes))
		weirtest.Must(t, nodes[i].admin.ClusterAddSlotsRange(t.Context(), i*slots/size, (i+1)*slots/size-1).Err())
	}
	for _, node := range nodes {
		node.awaitSlots()
	}
	return nodes
}

func (s redisServer) awaitSlots() {
	s.t.Helper()
	weirtest.Eventually(s.t, "the node knows who has each slot", func() bool {
		return strings.Contains(s.admin.ClusterInfo(s.t.Context()).Val(), "cluster_state:ok")
	})
}

func (s redisServer) says(section, text string) bool {
	return strings.Contains(s.admin.Info(s.t.Context(), section).Val(), text)
}

func (s redisServer) await(section, text string) {
	s.t.Helper()
	weirtest.Eventually(s.t, "Redis says "+text, func() bool { return s.says(section, text) })
}

// spread makes tables until every node has served a queue, and returns their names.
func spread(c *weirtest.Client, nodes []redisServer) (names []string) {
	for len(nodes) > 0 {
		name := c.Create(fmt.Sprint("t", len(names)), `{}`).Name
		c.Add(name, "first", 1)
		if names = append(names, name); nodes[0].says("commandstats", "cmdstat_xadd") {
			nodes = nodes[1:]
		}
	}
	return names
}

// commitToAll requires that each table takes a commit, soon.
func commitToAll(t *testing.T, c *weirtest.Client, names []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*quick)
	defer cancel()
	for _, name := range names {
		_, err := c.Conn.CommitAndWait(ctx, name, api.Commit{Add: weirtest.Files("second", 1)})
		weirtest.Must(t, err)
	}
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	env, nodes := weirtest.New(t), startCluster(t)
	login := "://:" + redisPassword + "@"
	env.Config.RedisURL = "redis+cluster" + login + nodes[0].Addr() + "?addr=" + nodes[1].Addr()
	weirtest.Must(t, nodes[2].admin.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	replica, named := proctest.Current.Serve(env, "named")
	weirtest.Equal(t, "warnings of one node's settings", len(replica.Logged("noeviction")), 1)
	names := spread(named, nodes)

	// A plain URL will do, even if its node cannot be asked at the start what it is.
	env.Config.RedisURL = "redis" + login + nodes[2].Addr()
	w := reroute(t, &env.Config.RedisURL)
	w.Stop()
	_, detected := proctest.Current.Serve(env, "detected")
	weirtest.Must(t, w.Start())
	commitToAll(t, detected, names)

	endure(t, env, detected, func() {
		for _, node := range nodes {
			weirtest.Must(t, node.Kill())
			weirtest.Must(t, node.Start(t.Context()))
		}
	})
}

func TestClusterFailover(t *testing.T) {
	t.Parallel()
	env, nodes := weirtest.New(t), startCluster(t)
	standby, id := startNode(t, nodes), nodes[0].admin.ClusterMyID(t.Context()).Val()
	standby.awaitSlots()
	weirtest.Eventually(t, "the standby knows its primary", func() bool { return standby.admin.ClusterReplicate(t.Context(), id).Err() == nil })
	standby.await("replication", "master_link_status:up")
	for _, node := range nodes {
		// A node gives no vote to a standby that it has not heard of.
		weirtest.Eventually(t, "all know the standby", func() bool { return strings.Contains(node.admin.ClusterNodes(t.Context()).Val(), "slave "+id) })
	}
	env.Config.RedisURL = "redis://:" + redisPassword + "@" + nodes[0].Addr()
	_, c := proctest.Current.Serve(env, "replica")
	names := spread(c, nodes)

	weirtest.Must(t, nodes[0].Signal(syscall.SIGSTOP))
	standby.await("replication", "role:master")
	commitToAll(t, c, names)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	primary := startRedis(t, guarded+"repl-diskless-sync-delay 0")
	standby := startRedis(t, guarded+"replicaof 127.0.0.1 "+port(primary.Addr()))
	standby.await("replication", "master_link_status:up")
	sentinel := startRedis(t, fmt.Sprintf(`requirepass %[2]s
		sentinel monitor queues 127.0.0.1 %[1]s 1
		sentinel auth-pass queues %[2]s
		sentinel down-after-milliseconds queues 2000
		sentinel failover-timeout queues 5000`, port(primary.Addr()), redisPassword), "--sentinel")
	sentinel.await("sentinel", "slaves=1")

	// The first sentinel is down. The password before the @ is the sentinels', and the other the servers'.
	env.Config.RedisURL = fmt.Sprintf("redis+sentinel://:%[3]s@%[1]s?addr=%[2]s&master_name=queues&password=%[3]s", proctest.FreeAddr(t), sentinel.Addr(), redisPassword)
	_, c := proctest.Current.Serve(env, "replica")
	endure(t, env, c, func() {
		weirtest.Must(t, primary.Kill())
		standby.await("replication", "role:master")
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
	them.Do("DELETE /tables/t?purge=true", "").Want(http.StatusNoContent)

	us.Patch("t", `{"batching": {"windowMs": 0}}`)
	awaitCalm(t, us.Client, "t")
	weirtest.Equal(t, "our files", weirtest.Paths(us.List("t")), []string{"ours000000"})
}
