// Package redis holds each table's queue of accepted commits, and carries notifications between replicas.
//
// Nothing here decides anything: an entry may be read twice, a lock may be held by two, and a notification may be lost. All of
// a table's keys share one hash tag, so its scripts also run on Redis Cluster.
package redis

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/internal/model/fault"
)

// callTimeout bounds every call, so that a hung Redis gives a quick 503.
const callTimeout = 3 * time.Second

// Ping checks that Redis answers.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return explain("pinging", c.redis().Ping(ctx).Err())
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
