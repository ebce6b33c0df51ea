package redis

import (
	"context"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// writerScript takes the owner and the lock's life in milliseconds. It writes even to a full Redis.
var writerScript = goredis.NewScript(evenIfFull + `
	local holder = redis.call('GET', KEYS[1])
	if holder and holder ~= ARGV[1] then return 0 end
	if ARGV[2] == '0' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
	return 1`)

// LockWriter takes or renews the lock on writing a table's rows as files, unless another owner has it. A life of 0 frees it.
func (c *Client) LockWriter(ctx context.Context, tableID, owner string, life time.Duration) (held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	held, err = writerScript.Run(ctx, c.redis(), []string{c.prefix + "{" + tableID + "}:writer"}, owner, life.Milliseconds()).Bool()
	return held, explain("locking a table's writer", err)
}
