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
)

const (
	poolSize    = 64
	dialTimeout = time.Second
	// idleLife is short because each connection that has died in silence would cost a call its whole timeout.
	idleLife = 4 * time.Second
	// slotsLife is how soon a cluster's failover is noticed if the old primary hangs.
	slotsLife = 2 * time.Second
)

// silence stops the library from logging each failed dial; callers report an outage once.
var silence = sync.OnceFunc(logging.Disable)

// Client reaches one installation's keys.
type Client struct {
	prefix string
	// named is what the URL says. If that turns out to be one node of a cluster, whole takes its place.
	named goredis.UniversalClient
	whole atomic.Pointer[goredis.ClusterClient]
}

func (c *Client) redis() goredis.UniversalClient {
	whole := c.whole.Load()
	if whole != nil {
		return whole
	}
	return c.named
}

// Open makes a client for a single server, a cluster or a set of sentinels, as the URL says. A URL that names any node
// of a cluster is enough.
func Open(ctx context.Context, rawURL, installation string) (*Client, error) {
	silence()
	c := &Client{prefix: "weir:" + installation + ":"}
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
		c.named, err = connectSentinels(parsed.String())
	case topology == "cluster" || query.Has("addr"):
		c.named, err = connectCluster(parsed.String())
	case topology == "":
		c.named, err = c.connectServer(parsed.String())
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
	o.ConnMaxIdleTime = idleLife
	o.DialerRetries = 1
	o.MaxRetries = 1
	o.ContextTimeoutEnabled = true
	// Each connection asks, since the server may have been down at the start.
	o.OnConnect = func(ctx context.Context, conn *goredis.Conn) error {
		if !strings.Contains(conn.Info(ctx, "cluster").Val(), "cluster_enabled:1") {
			return nil
		}
		whole, err := connectCluster(url)
		if err == nil && !c.whole.CompareAndSwap(nil, whole) {
			return whole.Close()
		}
		return err
	}
	return goredis.NewClient(o), nil
}

func connectSentinels(url string) (*goredis.Client, error) {
	o, err := goredis.ParseFailoverURL(url)
	if err != nil {
		return nil, err
	}
	o.PoolSize = poolSize
	o.DialTimeout = dialTimeout
	o.ConnMaxIdleTime = idleLife
	o.DialerRetries = 1
	o.MaxRetries = 1
	o.ContextTimeoutEnabled = true
	return goredis.NewFailoverClient(o), nil
}

func connectCluster(url string) (*goredis.ClusterClient, error) {
	o, err := goredis.ParseClusterURL(url)
	if err != nil {
		return nil, err
	}
	o.PoolSize = poolSize
	o.DialTimeout = dialTimeout
	o.ConnMaxIdleTime = idleLife
	o.DialerRetries = 1
	o.ClusterStateReloadInterval = slotsLife
	o.ContextTimeoutEnabled = true
	return goredis.NewClusterClient(o), nil
}

// Close ends all connections.
func (c *Client) Close() {
	_ = c.named.Close()
	whole := c.whole.Load()
	if whole != nil {
		_ = whole.Close()
	}
}
