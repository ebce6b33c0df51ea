package redis

import (
	"context"
	"strings"
)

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
