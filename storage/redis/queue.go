package redis

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
)

// LockLife is how long a table's flush lock outlives its last renewal.
const LockLife = 2 * time.Second

// SuspectCrashes is how many replicas must have died at a queue's first entry before it is claimed alone. The script
// has the same number.
const SuspectCrashes = 2

const (
	// conditionalMark starts the pending digest of a commit that may be skipped, and so may never take its id.
	conditionalMark = "~"
	// repeatedMark comes before that if the queue holds more copies.
	repeatedMark = "+"
)

// Depth is how much a table's queue holds.
type Depth struct {
	Entries, Commits, Files, Bytes int64
	// Oldest is the age of the first entry.
	Oldest time.Duration
	// Crashes counts the replicas that have vanished while they flushed the queue, since it last moved.
	Crashes int64
}

// Bound is the depth from which a queue takes no more.
type Bound struct {
	Commits, Bytes int64
	// WholeQueue makes a claim read nothing unless all of the queue is within the bound.
	WholeQueue bool
}

// Entry is one element of a table's stream: a batch of commits in stored form.
type Entry struct {
	ID string
	// Nonce tells the entry from a later one that got the same ID after a loss of data.
	Nonce string
	// Origins name the requests that the commits came with. None holds a space.
	Origins []string
	// Data is nil in a claimed entry that is Detached, until ReadBodies.
	Data     []byte
	Detached bool
	// Claimant, if set, asks Append for the flush lock in case the queue is empty. Claimed tells that it has got it.
	Claimant string
	Claimed  bool
}

// Pending is what the queue holds under a commit id. Digest is empty if it holds nothing.
type Pending struct {
	Digest string
	// Conditional marks a commit that may be skipped.
	Conditional bool
	// Repeated is set if more copies, of any body, are queued under the id.
	Repeated bool
}

func (c *Client) keys(tableID string) []string {
	base := c.prefix + "{" + tableID + "}:"
	return []string{base + "stream", base + "counts", base + "pending", base + "lock", base + "tokens", base + "closed", c.bodiesKey(tableID)}
}

// run runs a script on a table's queue, and splits off the depth with which every reply starts. doing names the call in errors.
func (c *Client) run(ctx context.Context, doing, tableID string, script *goredis.Script, args ...any) (Depth, []string, error) {
	return c.runSized(ctx, doing, tableID, false, script, args...)
}

// runSized is run for a call that shares its round trip if it is small.
func (c *Client) runSized(ctx context.Context, doing, tableID string, small bool, script *goredis.Script, args ...any) (Depth, []string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	one := &call{script: script, keys: c.keys(tableID), args: args}
	c.send(ctx, one, small)
	return parseReply(doing, one.reply)
}

func parseReply(doing string, result *goredis.Cmd) (Depth, []string, error) {
	reply, err := result.StringSlice()
	if goredis.IsOOMError(err) {
		return Depth{}, nil, ErrOutOfMemory
	}
	if err != nil {
		return Depth{}, nil, explain(doing, err)
	}
	depth, err := parseDepth(reply[0])
	return depth, reply[1:], explain(doing, err)
}

func parseDepth(text string) (d Depth, err error) {
	var oldestMs int64
	for _, number := range []*int64{&d.Entries, &d.Commits, &d.Files, &d.Bytes, &oldestMs, &d.Crashes} {
		var word string
		word, text, _ = strings.Cut(text, " ")
		if *number, err = strconv.ParseInt(word, 10, 64); err != nil {
			return Depth{}, err
		}
	}
	d.Oldest = time.Duration(oldestMs) * time.Millisecond
	return d, nil
}

// Append queues commits as one entry, whose ID it sets, unless the queue has reached bound or Redis is full: then the error is
// fault.QueueFull. After any other error the entry may be queued all the same.
func (c *Client) Append(ctx context.Context, tableID string, entry *Entry, commits []txlog.Commit, bound Bound) (Depth, error) {
	var files int64
	ids := make([]byte, 0, 100*len(commits))
	for i := range commits {
		commit := &commits[i]
		files += commit.UserFiles()
		ids = append(append(ids, commit.ID...), ' ')
		if commit.Follows {
			ids = append(ids, conditionalMark...)
		}
		ids = append(append(ids, commit.Digest...), ' ')
	}
	defer c.markActive(ctx, tableID)()
	depth, reply, err := c.runAppend(ctx, tableID, *entry, bound.Commits, bound.Bytes,
		entry.Nonce, len(commits), files, ids, strings.Join(entry.Origins, " "), entry.Claimant, LockLife.Milliseconds())
	switch {
	case err != nil || len(reply) == 0:
		return depth, err
	case reply[0] == "queued" || reply[0] == "claimed":
		entry.ID, entry.Claimed = reply[1], reply[0] == "claimed"
		return depth, nil
	case reply[0] == "closed":
		return depth, fault.Errorf(fault.Unavailable, "the table is being released or deleted, and takes no commits")
	}
	return depth, queueFull(fmt.Sprintf("the table's queue is full, with %d commits in %d bytes", depth.Commits, depth.Bytes))
}

// CloseQueue makes a table's queue take nothing for a time, or for longer if it is closed already. Drop opens it.
func (c *Client) CloseQueue(ctx context.Context, tableID string, span time.Duration) error {
	_, _, err := c.run(ctx, "closing a queue", tableID, closeScript, span.Milliseconds())
	return err
}

// ErrOutOfMemory is the fault.QueueFull of a Redis that is full as a whole.
var ErrOutOfMemory = queueFull("Redis has reached its maxmemory, and takes no commits until its queues have drained or that limit is raised")

func queueFull(detail string) error {
	return &fault.Error{Code: fault.QueueFull, Detail: detail, RetryAfter: time.Second}
}

// Claim takes or renews the table's flush lock and reads the first entries: one, and then as many as stay within bound.
// It returns none if the queue is empty, which frees the lock, or if another owner has the lock. With an entry's id as
// after, it reads on from there.
func (c *Client) Claim(ctx context.Context, tableID, owner, after string, bound Bound) ([]Entry, Depth, error) {
	depth, reply, err := c.runSized(ctx, "claiming a queue", tableID, bound.WholeQueue, claimScript,
		owner, LockLife.Milliseconds(), bound.Commits, bound.Bytes, after, bound.WholeQueue)
	entries := make([]Entry, 0, len(reply)/5)
	for ; len(reply) >= 5; reply = reply[5:] {
		entry := Entry{ID: reply[0], Nonce: reply[1], Origins: strings.Fields(reply[3]), Detached: reply[4] != ""}
		if !entry.Detached {
			entry.Data = []byte(reply[2])
		}
		entries = append(entries, entry)
	}
	return entries, depth, err
}

// Renew prolongs the flush lock if owner has it, or with a life of 0 frees it. If owner has claimed the queue, that
// clears its deaths.
func (c *Client) Renew(ctx context.Context, tableID, owner string, life time.Duration) error {
	_, _, err := c.run(ctx, "renewing a flush lock", tableID, renewScript, owner, life.Milliseconds())
	return err
}

// ShowLife tells that owner is still flushing, so that it does not count as dead.
func (c *Client) ShowLife(ctx context.Context, tableID, owner string) error {
	_, _, err := c.run(ctx, "showing life", tableID, aliveScript, owner, LockLife.Milliseconds())
	return err
}

// Suspect tells that owner is about to flush one commit alone, and returns how many have died doing so. An empty id
// tells that it is alone no longer.
func (c *Client) Suspect(ctx context.Context, tableID, owner, commitID string) (crashes int, err error) {
	_, reply, err := c.run(ctx, "noting a suspect commit", tableID, suspectScript, owner, LockLife.Milliseconds(), commitID)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(reply[0])
}

// Remove deletes exactly these entries, which were read in a row from the start of the queue.
// If none is left, it frees the flush lock if owner has it.
func (c *Client) Remove(ctx context.Context, tableID, owner string, entries []Entry) (Depth, error) {
	args := append(make([]any, 0, 1+2*len(entries)), owner)
	for _, entry := range entries {
		args = append(args, entry.ID, entry.Nonce)
	}
	depth, _, err := c.runSized(ctx, "removing queue entries", tableID, true, removeScript, args...)
	return depth, err
}

// Depth measures a table's queue.
func (c *Client) Depth(ctx context.Context, tableID string) (Depth, error) {
	depth, _, err := c.run(ctx, "measuring a queue", tableID, depthScript)
	return depth, err
}

// Take draws on a token bucket of files a second that all replicas share. wants gives the files of each request; it
// returns how many of the requests, in order, are admitted.
func (c *Client) Take(ctx context.Context, tableID string, filesPerSecond float64, wants []int64) (int, error) {
	args := []any{filesPerSecond}
	for _, files := range wants {
		args = append(args, files)
	}
	_, reply, err := c.run(ctx, "taking from the throttle's budget", tableID, takeScript, args...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(reply[0])
}

// Pending tells, for each commit id, what was first queued under it and is not yet flushed.
func (c *Client) Pending(ctx context.Context, tableID string, ids []string) ([]Pending, error) {
	args := make([]any, 0, len(ids))
	for _, id := range ids {
		args = append(args, id)
	}
	_, digests, err := c.run(ctx, "looking up queued commits", tableID, pendingScript, args...)
	pending := make([]Pending, len(ids))
	for i, digest := range digests {
		digest, pending[i].Repeated = strings.CutPrefix(digest, repeatedMark)
		pending[i].Digest, pending[i].Conditional = strings.CutPrefix(digest, conditionalMark)
	}
	return pending, err
}

// Drop deletes all keys of a deleted table.
func (c *Client) Drop(ctx context.Context, tableID string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return explain("dropping a queue", c.redis().Unlink(ctx, c.keys(tableID)...).Err())
}
