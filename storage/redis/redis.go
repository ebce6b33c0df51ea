// Package redis holds each table's queue of accepted commits, and carries hints between replicas. It is not offered to
// other programs.
//
// Nothing here decides anything: an entry may be read twice, a lock may be held by two, and a hint may be lost. All of
// a table's keys share one hash tag, so its scripts also run on Redis Cluster.
package redis

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/weir/weir/internal/table"
)

const (
	poolSize    = 64
	dialTimeout = time.Second
	// callTimeout bounds every call, so that a hung Redis gives a quick 503.
	callTimeout = 3 * time.Second
)

// silence stops the library from logging each failed dial; callers report an outage once.
var silence = sync.OnceFunc(logging.Disable)

// Client reaches one installation's keys.
type Client struct {
	redis  goredis.UniversalClient
	prefix string
}

// Open makes a client for a single server, a cluster or a set of sentinels, as the URL says. A URL that names a node of
// a running cluster is enough.
func Open(ctx context.Context, rawURL, installation string) (*Client, error) {
	silence()
	client, err := connect(ctx, rawURL)
	if err != nil {
		// The library's message may quote the URL, password and all.
		return nil, errors.New("the Redis URL is not valid; it should look like redis://:password@host:6379, " +
			"redis+cluster://host:6379?addr=host2:6379 or redis+sentinel://host:26379?master_name=NAME")
	}
	return &Client{redis: client, prefix: "weir:" + installation + ":"}, nil
}

func connect(ctx context.Context, rawURL string) (goredis.UniversalClient, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return nil, err
	}
	var topology string
	parsed.Scheme, topology, _ = strings.Cut(parsed.Scheme, "+")
	switch query := parsed.Query(); {
	case topology == "sentinel" || query.Has("master_name"):
		o, err := goredis.ParseFailoverURL(parsed.String())
		if err != nil {
			return nil, err
		}
		o.PoolSize, o.DialTimeout, o.DialerRetries, o.MaxRetries, o.ContextTimeoutEnabled = poolSize, dialTimeout, 1, 1, true
		return goredis.NewFailoverClient(o), nil
	case topology == "cluster" || query.Has("addr"):
		return connectCluster(parsed.String())
	case topology != "":
		return nil, fmt.Errorf("unknown topology %q", topology)
	}
	o, err := goredis.ParseURL(parsed.String())
	if err != nil {
		return nil, err
	}
	o.PoolSize, o.DialTimeout, o.DialerRetries, o.MaxRetries, o.ContextTimeoutEnabled = poolSize, dialTimeout, 1, 1, true
	single := goredis.NewClient(o)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if strings.Contains(single.Info(ctx, "cluster").Val(), "cluster_enabled:1") {
		_ = single.Close()
		return connectCluster(parsed.String())
	}
	return single, nil
}

func connectCluster(url string) (goredis.UniversalClient, error) {
	o, err := goredis.ParseClusterURL(url)
	if err != nil {
		return nil, err
	}
	o.PoolSize, o.DialTimeout, o.DialerRetries, o.ContextTimeoutEnabled = poolSize, dialTimeout, 1, true
	return goredis.NewClusterClient(o), nil
}

// Close ends all connections.
func (c *Client) Close() { _ = c.redis.Close() }

// Ping checks that Redis answers.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return explain(c.redis.Ping(ctx).Err())
}

// Risks lists the ways in which Redis's settings could lose accepted commits.
func (c *Client) Risks(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	info, err := c.redis.Info(ctx, "memory", "persistence").Result()
	if err != nil {
		return nil, explain(err)
	}
	var risks []string
	if !strings.Contains(info, "maxmemory_policy:noeviction") {
		risks = append(risks, "Redis can evict queued commits: set maxmemory-policy noeviction")
	}
	if !strings.Contains(info, "aof_enabled:1") {
		return append(risks, "Redis does not persist queued commits: set appendonly yes and appendfsync always"), nil
	}
	// Hosted services often forbid CONFIG; then there is nothing to tell.
	if fsync := c.redis.ConfigGet(ctx, "appendfsync").Val()["appendfsync"]; fsync != "" && fsync != "always" {
		risks = append(risks, "Redis can lose the last seconds of accepted commits in a crash: set appendfsync always")
	}
	return risks, nil
}

// Announce tells the other replicas that a table has changed.
func (c *Client) Announce(ctx context.Context, replica string, tableIDs []string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return explain(c.redis.Publish(ctx, c.prefix+"changed", replica+" "+strings.Join(tableIDs, " ")).Err())
}

// Listen calls changed with the tables that other replicas announce, until ctx ends. It reconnects by itself.
func (c *Client) Listen(ctx context.Context, replica string, changed func(tableIDs []string)) {
	subscription := c.redis.Subscribe(ctx, c.prefix+"changed")
	defer func() { _ = subscription.Close() }()
	for messages := subscription.Channel(); ; {
		select {
		case <-ctx.Done():
			return
		case message, open := <-messages:
			if !open {
				return
			}
			if words := strings.Fields(message.Payload); len(words) > 1 && words[0] != replica {
				changed(words[1:])
			}
		}
	}
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	return table.Outage("Redis", err)
}
