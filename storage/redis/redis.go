// Package redis holds each table's queue of accepted commits, and carries hints between replicas. It is not offered to
// other programs.
//
// Nothing here decides anything: an entry may be read twice, a lock may be held by two, and a hint may be lost. All of
// a table's keys share one hash tag, so its scripts also run on Redis Cluster.
package redis

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/weir/weir/internal/core/fault"
)

// callTimeout bounds every call, so that a hung Redis gives a quick 503.
const callTimeout = 3 * time.Second

// Ping checks that Redis answers.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return explain("pinging", c.redis().Ping(ctx).Err())
}

// Risks lists the ways in which Redis's settings, on any shard, could lose accepted commits.
func (c *Client) Risks(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cluster, sharded := c.redis().(*goredis.ClusterClient)
	if !sharded {
		risks, err := risksOf(ctx, c.redis())
		return risks, explain("reading its settings", err)
	}
	var mu sync.Mutex
	var all []string
	err := cluster.ForEachMaster(ctx, func(ctx context.Context, shard *goredis.Client) error {
		risks, err := risksOf(ctx, shard)
		mu.Lock()
		defer mu.Unlock()
		all = append(all, risks...)
		return err
	})
	slices.Sort(all)
	return slices.Compact(all), explain("reading its settings", err)
}

func risksOf(ctx context.Context, server goredis.Cmdable) ([]string, error) {
	info, err := server.Info(ctx, "memory", "persistence").Result()
	if err != nil {
		return nil, err
	}
	var risks []string
	if !strings.Contains(info, "maxmemory_policy:noeviction") {
		risks = append(risks, "Redis can evict queued commits: set maxmemory-policy noeviction")
	}
	if !strings.Contains(info, "aof_enabled:1") {
		return append(risks, "Redis does not persist queued commits: set appendonly yes and appendfsync always"), nil
	}
	// Hosted services often forbid CONFIG; then there is nothing to tell.
	fsync := server.ConfigGet(ctx, "appendfsync").Val()["appendfsync"]
	if fsync != "" && fsync != "always" {
		risks = append(risks, "Redis can lose the last seconds of accepted commits in a crash: set appendfsync always")
	}
	return risks, nil
}

// Announce tells the other replicas that a table has changed.
func (c *Client) Announce(ctx context.Context, replica string, tableIDs []string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	message := replica + " " + strings.Join(tableIDs, " ")
	return explain("announcing changed tables", c.redis().Publish(ctx, c.prefix+"changed", message).Err())
}

// Listen calls changed with the tables that other replicas announce, until ctx ends. It reconnects by itself.
func (c *Client) Listen(ctx context.Context, replica string, changed func(tableIDs []string)) {
	subscription := c.redis().Subscribe(ctx, c.prefix+"changed")
	defer func() { _ = subscription.Close() }()
	for messages := subscription.Channel(); ; {
		select {
		case <-ctx.Done():
			return
		case message, open := <-messages:
			if !open {
				return
			}
			words := strings.Fields(message.Payload)
			if len(words) > 1 && words[0] != replica {
				changed(words[1:])
			}
		}
	}
}

// explain turns any error into a fault.Unavailable that says what was being done.
func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	cause := fmt.Errorf("%s: %w", doing, err)
	if Refused(err) {
		return fault.Denial("Redis", refusal(err), cause)
	}
	return fault.Outage("Redis", cause)
}
