package redis

import (
	"context"
	"strings"

	goredis "github.com/redis/go-redis/v9"
)

// probeTable is no table's id, so its queue is empty.
const probeTable = "probe"

// refusal says why Redis has turned Weir's user away, or is empty if the error is of another kind. It names no user or key,
// since clients see it.
func refusal(err error) string {
	text := err.Error()
	switch {
	case goredis.IsAuthError(err), strings.Contains(text, "WRONGPASS"), strings.Contains(text, "without any password configured"):
		return "it refuses Weir's user name or password"
	// Inside a script the error has no code, and its words differ between versions.
	case goredis.IsPermissionError(err), strings.Contains(text, "ACL failure in script"), strings.Contains(text, "The user executing the script"):
		return "Weir's user lacks a right"
	}
	return ""
}

// Refused reports whether Redis has answered, but turned Weir's user away.
func Refused(err error) bool { return err != nil && refusal(err) != "" }

// CheckQueues finds out whether Redis answers and lets Weir's user at the queues.
func (c *Client) CheckQueues(ctx context.Context) error {
	_, err := c.Pending(ctx, probeTable, []string{"probe"})
	return err
}

// CheckNotifications finds out whether Weir's user may send and follow notifications.
func (c *Client) CheckNotifications(ctx context.Context) error {
	if err := c.Announce(ctx, "probe", nil); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	subscription := c.redis().Subscribe(ctx, c.prefix+"changed")
	defer func() { _ = subscription.Close() }()
	_, err := subscription.Receive(ctx)
	return explain("subscribing to changed tables", err)
}
