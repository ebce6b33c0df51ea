package redis

import (
	"context"
	"slices"
	"strings"
	"sync"

	goredis "github.com/redis/go-redis/v9"
)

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
