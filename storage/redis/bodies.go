package redis

import (
	"context"
	"errors"

	goredis "github.com/redis/go-redis/v9"
)

// Lua copies and hashes every string that passes through a script. So the data of a large entry is detached: it lies in a
// hash beside the stream, under the entry's nonce, where only plain commands touch it.

const (
	// placeholder is a detached entry's data in the stream. Its version stops the releases that would take it for the real data.
	placeholder = `{"formatVersion":3,"detached":true}`
	// lostBody is no batch, so its entry becomes a dead letter.
	lostBody = "Redis has lost the data of this entry"
)

// ErrFlushedMeanwhile says that a claim is stale.
var ErrFlushedMeanwhile = errors.New("another replica has flushed an entry meanwhile")

func (c *Client) bodiesKey(tableID string) string { return c.prefix + "{" + tableID + "}:bodies" }

// runAppend runs the append script. args are those that come before the data.
func (c *Client) runAppend(ctx context.Context, tableID string, entry Entry, args ...any) (Depth, []string, error) {
	const doing = "appending to a queue"
	small := len(entry.Data) <= pipelinedBytes
	if !small {
		depth, reply, err := parseReply(doing, c.appendDetached(ctx, tableID, entry, args))
		// Redis has refused the body, or the queue has been emptied between the two commands.
		if len(reply) == 0 || reply[0] != "no body" {
			return depth, reply, err
		}
	}
	return c.runSized(ctx, doing, tableID, small, appendScript, append(args, entry.Data)...)
}

func (c *Client) appendDetached(ctx context.Context, tableID string, entry Entry, args []any) *goredis.Cmd {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	args = append(args, placeholder, len(entry.Data))
	pipe := c.redis().Pipeline()
	pipe.HSet(ctx, c.bodiesKey(tableID), entry.Nonce, entry.Data)
	reply := attachScript.EvalSha(ctx, pipe, c.keys(tableID), args...)
	_, _ = pipe.Exec(ctx) // the script looks whether the body is there
	if goredis.HasErrorPrefix(reply.Err(), "NOSCRIPT") {
		return attachScript.Run(ctx, c.redis(), c.keys(tableID), args...)
	}
	return reply
}

// ReadBodies fills in the Data of claimed entries that are Detached.
func (c *Client) ReadBodies(ctx context.Context, tableID string, entries []*Entry) error {
	const doing = "reading queue entries"
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	nonces := make([]string, len(entries))
	for i, entry := range entries {
		nonces[i] = entry.Nonce
	}
	bodies, err := c.redis().HMGet(ctx, c.bodiesKey(tableID), nonces...).Result()
	if err != nil {
		return explain(doing, err)
	}
	for i, entry := range entries {
		body, found := bodies[i].(string)
		if !found {
			if err := c.checkQueued(ctx, tableID, entry); err != nil {
				return explain(doing, err)
			}
			body = lostBody
		}
		entry.Data = []byte(body)
	}
	return nil
}

func (c *Client) checkQueued(ctx context.Context, tableID string, entry *Entry) error {
	found, err := c.redis().XRange(ctx, c.keys(tableID)[0], entry.ID, entry.ID).Result()
	if err == nil && (len(found) == 0 || found[0].Values["nonce"] != entry.Nonce) {
		return ErrFlushedMeanwhile
	}
	return err
}
