package redis

import (
	"context"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const (
	// Small calls that come together share a round trip, and Redis's sync to disk.
	pipelines, callsPerPipeline = 2, 256
	pipelinedBytes              = 32 << 10
)

// call is one run of a script on a table's keys.
type call struct {
	script   *goredis.Script
	keys     []string
	args     []any
	deadline time.Time
	reply    *goredis.Cmd
}

// send runs a call. On a cluster each goes alone, or one shard that hangs would hold up the others' tables.
func (c *Client) send(ctx context.Context, one *call, small bool) {
	_, sharded := c.redis().(*goredis.ClusterClient)
	if small && !sharded {
		one.deadline, _ = ctx.Deadline()
		c.pipelined.Do(one)
		if !goredis.HasErrorPrefix(one.reply.Err(), "NOSCRIPT") {
			return
		}
	}
	one.reply = one.script.Run(ctx, c.redis(), one.keys, one.args...)
}

func (c *Client) sendTogether(calls []*call) {
	// The first has waited longest. No caller that gives up may take the others with it.
	ctx, cancel := context.WithDeadline(context.Background(), calls[0].deadline)
	defer cancel()
	pipe := c.redis().Pipeline()
	for _, one := range calls {
		one.reply = one.script.EvalSha(ctx, pipe, one.keys, one.args...)
	}
	_, _ = pipe.Exec(ctx) // each reply has its own error
}
