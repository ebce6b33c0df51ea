package redis

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/weir/weir/internal/support/gather"
)

const (
	poolSize    = 64
	dialTimeout = time.Second
	// idleTimeout is short because a connection that was dropped without being closed would cost a call its whole
	// timeout.
	idleTimeout = 4 * time.Second
	// slotsReloadInterval is how soon a cluster's failover is noticed if the old primary hangs.
	slotsReloadInterval = 2 * time.Second
)

// disableLogging stops the library from logging each failed dial; callers report an outage once.
var disableLogging = sync.OnceFunc(logging.Disable)

// Client reaches one installation's keys.
type Client struct {
	prefix string
	// direct is the client that the URL describes. If its server turns out to be one node of a cluster, cluster is set
	// and used instead.
	direct  goredis.UniversalClient
	cluster atomic.Pointer[goredis.ClusterClient]

	pipelined gather.Group[*call]
	marks     marks
}

func (c *Client) redis() goredis.UniversalClient {
	cluster := c.cluster.Load()
	if cluster != nil {
		return cluster
	}
	return c.direct
}

// Open makes a client for a single server, a cluster or a set of sentinels, as the URL says. A URL that names any node
// of a cluster is enough.
func Open(ctx context.Context, rawURL, installation string) (*Client, error) {
	disableLogging()
	c := &Client{prefix: "weir:" + installation + ":", marks: marks{tables: map[string]time.Time{}}}
	c.pipelined = gather.Group[*call]{Runs: pipelines, Size: callsPerPipeline, Work: c.sendTogether}
	if c.connect(rawURL) != nil {
		// The library's message may quote the URL, password and all.
		return nil, errors.New("the Redis URL is not valid; it should look like redis://:password@host:6379, " +
			"redis+cluster://host:6379?addr=host2:6379 or redis+sentinel://host:26379?master_name=NAME")
	}
	_ = c.Ping(ctx) // finds a cluster now, if it is up
	return c, nil
}

func (c *Client) connect(rawURL string) error {
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return err
	}
	var topology string
	parsed.Scheme, topology, _ = strings.Cut(parsed.Scheme, "+")
	query := parsed.Query()
	switch {
	case topology == "sentinel" || query.Has("master_name"):
		c.direct, err = connectSentinels(parsed.String())
	case topology == "cluster" || query.Has("addr"):
		c.direct, err = connectCluster(parsed.String())
	case topology == "":
		c.direct, err = c.connectServer(parsed.String())
	default:
		err = fmt.Errorf("unknown topology %q", topology)
	}
	return err
}

func (c *Client) connectServer(url string) (*goredis.Client, error) {
	o, err := goredis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	o.PoolSize = poolSize
	o.DialTimeout = dialTimeout
	o.ConnMaxIdleTime = idleTimeout
	o.DialerRetries = 1
	o.MaxRetries = 1
	o.ContextTimeoutEnabled = true
	// Every new connection checks for a cluster, since the server may have been down when the client was opened.
	o.OnConnect = func(ctx context.Context, conn *goredis.Conn) error {
		if !inCluster(ctx, conn) {
			return nil
		}
		cluster, err := connectCluster(url)
		if err == nil && !c.cluster.CompareAndSwap(nil, cluster) {
			return cluster.Close()
		}
		return err
	}
	return goredis.NewClient(o), nil
}

func inCluster(ctx context.Context, conn *goredis.Conn) bool {
	info, err := conn.Info(ctx, "cluster").Result()
	if goredis.IsPermissionError(err) {
		// INFO counts as dangerous. A server outside a cluster refuses this command.
		return conn.Do(ctx, "CLUSTER", "SLOTS").Err() == nil
	}
	return strings.Contains(info, "cluster_enabled:1")
}

func connectSentinels(url string) (*goredis.Client, error) {
	o, err := goredis.ParseFailoverURL(url)
	if err != nil {
		return nil, err
	}
	o.PoolSize = poolSize
	o.DialTimeout = dialTimeout
	o.ConnMaxIdleTime = idleTimeout
	o.DialerRetries = 1
	o.MaxRetries = 1
	o.ContextTimeoutEnabled = true
	o.Dialer = nodeDialer(o.TLSConfig)
	return goredis.NewFailoverClient(o), nil
}

func connectCluster(url string) (*goredis.ClusterClient, error) {
	o, err := goredis.ParseClusterURL(url)
	if err != nil {
		return nil, err
	}
	o.PoolSize = poolSize
	o.DialTimeout = dialTimeout
	o.ConnMaxIdleTime = idleTimeout
	// A replica of Redis may lack what a script has just seen on its primary.
	o.ReadOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
	o.DialerRetries = 1
	o.ClusterStateReloadInterval = slotsReloadInterval
	o.ContextTimeoutEnabled = true
	o.Dialer = nodeDialer(o.TLSConfig)
	return goredis.NewClusterClient(o), nil
}

// Close ends all connections.
func (c *Client) Close() {
	_ = c.direct.Close()
	cluster := c.cluster.Load()
	if cluster != nil {
		_ = cluster.Close()
	}
}
