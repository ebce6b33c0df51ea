package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/test/script"
)

// standStill outlasts any script, yet is not taken for a step of the clock.
const standStill = 50 * time.Second

// TestQueueScripts runs these steps on a real Redis, on the table t1 unless they say table=t2. An entry's name is its nonce.
//
//	append E [ordered] ID... [body=X] [files=N] [bytes=N] [data=X] [origin=X] [filler=N] [claimant=OWNER] BOUND
//	                                     filler adds that many more commits
//	foreign E FIELD... [id=ID]           another program writes to the stream
//	claim OWNER [after=E] BOUND          prints the names of the entries
//	read OWNER                           claims, and prints the entries in full
//	bodies OWNER [gone]                  claims, and prints each entry's data in short; gone removes the entries before reading it
//	lose-bodies                          Redis evicts the data of detached entries
//	unlock OWNER, expire, lock           the owner frees the lock; it runs out; prints who has it
//	remove OWNER E... [nonce=X]
//	pending ID..., indexed               indexed prints the size of the hash of pending ids
//	take WANT... rate=N, rest DURATION   time stands still for the budget, but for a rest
//	deaths, die OWNER, renew OWNER       an owner lives until it is said to die
//	suspect OWNER ID                     prints how many have died at the commit
//	step-back                            leaves the lock and the budget as a clock that was two days ahead would
//	depth, oldest, waiting, keys, drop
//
// BOUND is max-commits=N and max-bytes=N.
func TestQueueScripts(t *testing.T) {
	url := startRedis(t)
	script.Run(t, "testdata/queue_*.txt", func(t *testing.T) *queueWorld {
		client, err := Open(t.Context(), url, ident.NewID())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(client.Close)
		return &queueWorld{ctx: t.Context(), client: client, entries: map[string]Entry{}}
	})
}

// startRedis returns the URL of a server that keeps nothing on disk.
func startRedis(t *testing.T) string {
	program, err := localstack.Find("redis-server")
	if err != nil {
		t.Fatal(err)
	}
	addr, err := localstack.FreeAddr()
	if err != nil {
		t.Fatal(err)
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"--bind", host, "--port", port, "--save", ""}
	server, err := localstack.Run(t.Context(), localstack.Command{Path: program, Args: args, Dir: t.TempDir(), Addr: addr})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	return "redis://" + addr
}

type queueWorld struct {
	ctx    context.Context
	client *Client
	// entries have the id and nonce of each name.
	entries map[string]Entry
	// tableID is the table of the step in hand.
	tableID string
}

func (w *queueWorld) Do(step *script.Step) {
	w.tableID = step.Text("table", "t1")
	steps := map[string]func(*script.Step){
		"append": w.append, "foreign": w.foreign, "remove": w.remove, "drop": w.drop,
		"claim": w.claim, "read": w.read, "bodies": w.bodies, "lose-bodies": w.loseBodies, "unlock": w.unlock, "expire": w.expire, "lock": w.lock,
		"pending": w.pending, "indexed": w.indexed, "take": w.take, "rest": w.rest,
		"depth": w.depth, "oldest": w.oldest, "waiting": w.waiting, "keys": w.keys,
		"deaths": w.crashes, "die": w.die, "renew": w.renew, "suspect": w.suspect, "step-back": w.stepBack,
	}
	do, known := steps[step.Verb]
	if !known {
		step.Fatalf("unknown step")
	}
	do(step)
}

func (w *queueWorld) key(name string) string {
	keys := w.client.keys(w.tableID)
	return keys[slices.IndexFunc(keys, func(key string) bool { return strings.HasSuffix(key, ":"+name) })]
}

func boundOf(step *script.Step) Bound {
	return Bound{Commits: step.Int("max-commits", 1<<20), Bytes: step.Int("max-bytes", 1<<30)}
}

func (w *queueWorld) append(step *script.Step) {
	name := step.Word()
	ordered := step.Flag("ordered")
	ids := step.Words()
	for n := range step.Int("filler", 0) {
		ids = append(ids, fmt.Sprintf("%s-%d", name, n))
	}
	body := step.Text("body", "x")
	change := txlog.Change{Add: make([]datafile.File, step.Int("files", 1))}
	commits := make([]txlog.Commit, len(ids))
	for i, id := range ids {
		commits[i] = txlog.Commit{ID: id, Digest: body, Follows: ordered && i > 0, Change: change}
	}
	entry := Entry{Nonce: name, Claimant: step.Text("claimant", ""), Data: []byte(step.Text("data", strings.Repeat("d", int(step.Int("bytes", 10)))))}
	for _, pair := range step.Pairs("origin") {
		entry.Origins = append(entry.Origins, pair.Value)
	}

	_, err := w.client.Append(w.ctx, w.tableID, &entry, commits, boundOf(step))
	if fault.Is(err, fault.QueueFull) {
		step.Printf("%s queue_full", name)
		return
	}
	step.Must(err)
	if entry.Claimed {
		step.Printf("%s claimed", name)
		step.Must(w.client.redis().PExpire(w.ctx, w.key("lock"), standStill).Err())
	}
	w.entries[name] = Entry{ID: entry.ID, Nonce: name}
}

func (w *queueWorld) foreign(step *script.Step) {
	name := step.Word()
	args := &goredis.XAddArgs{Stream: w.key("stream"), ID: step.Text("id", "*"), Values: step.Words()}
	id, err := w.client.redis().XAdd(w.ctx, args).Result()
	step.Must(err)
	w.entries[name] = Entry{ID: id}
}

func (w *queueWorld) entry(step *script.Step, name string) Entry {
	entry, known := w.entries[name]
	if !known {
		step.Fatalf("there is no entry %s", name)
	}
	return entry
}

func (w *queueWorld) remove(step *script.Step) {
	owner := step.Word()
	nonce := step.Text("nonce", "")
	var entries []Entry
	for _, name := range step.Words() {
		entry := w.entry(step, name)
		entry.Nonce = cmp.Or(nonce, entry.Nonce)
		entries = append(entries, entry)
	}
	_, err := w.client.Remove(w.ctx, w.tableID, owner, entries)
	step.Must(err)
}

func (w *queueWorld) drop(step *script.Step) { step.Must(w.client.Drop(w.ctx, w.tableID)) }

func (w *queueWorld) claim(step *script.Step) {
	owner := step.Word()
	var names []string
	for _, claimed := range w.claimFor(step, owner) {
		for name, entry := range w.entries {
			if entry.ID == claimed.ID && entry.Nonce == claimed.Nonce {
				names = append(names, name)
			}
		}
	}
	step.Printf("%s gets %v", owner, names)
}

func (w *queueWorld) read(step *script.Step) {
	for _, entry := range w.claimFor(step, step.Word()) {
		step.Printf("nonce=%q data=%q origins=%q", entry.Nonce, entry.Data, entry.Origins)
	}
}

func (w *queueWorld) bodies(step *script.Step) {
	owner := step.Word()
	entries := w.claimFor(step, owner)
	if step.Flag("gone") {
		_, err := w.client.Remove(w.ctx, w.tableID, owner, entries)
		step.Must(err)
	}
	for _, entry := range entries {
		if entry.Detached {
			if err := w.client.ReadBodies(w.ctx, w.tableID, []*Entry{&entry}); err != nil {
				step.Printf("%s: %v", entry.Nonce, errors.Unwrap(err))
				continue
			}
		}
		step.Printf("%s detached=%v %d bytes %.40q", entry.Nonce, entry.Detached, len(entry.Data), entry.Data)
	}
}

func (w *queueWorld) loseBodies(step *script.Step) {
	step.Must(w.client.redis().Del(w.ctx, w.key("bodies")).Err())
}

// claimFor prolongs the lock that it gets, so that no script depends on the speed of the machine.
func (w *queueWorld) claimFor(step *script.Step, owner string) []Entry {
	after := step.Text("after", "")
	if after != "" {
		after = w.entry(step, after).ID
	}
	entries, _, err := w.client.Claim(w.ctx, w.tableID, owner, after, boundOf(step))
	step.Must(err)
	life, err := w.client.redis().PTTL(w.ctx, w.key("lock")).Result()
	step.Must(err)
	if life == -1 {
		step.Fatalf("the lock would never run out")
	}
	if len(entries) > 0 {
		step.Must(w.client.redis().PExpire(w.ctx, w.key("lock"), standStill).Err())
		w.live(step, owner, standStill)
	}
	return entries
}

func (w *queueWorld) unlock(step *script.Step) {
	step.Must(w.client.Renew(w.ctx, w.tableID, step.Word(), 0))
}

func (w *queueWorld) expire(step *script.Step) {
	step.Must(w.client.redis().Del(w.ctx, w.key("lock")).Err())
}

func (w *queueWorld) lock(step *script.Step) {
	owners, err := w.client.redis().MGet(w.ctx, w.key("lock")).Result()
	step.Must(err)
	owner, _ := owners[0].(string)
	step.Printf("lock %s", cmp.Or(owner, "free"))
}

func (w *queueWorld) pending(step *script.Step) {
	ids := step.Words()
	pending, err := w.client.Pending(w.ctx, w.tableID, ids)
	step.Must(err)
	parts := make([]string, len(ids))
	for i, id := range ids {
		parts[i] = id + " " + cmp.Or(pending[i].Digest, "none")
		if pending[i].Conditional {
			parts[i] += " conditional"
		}
		if pending[i].Repeated {
			parts[i] += " repeated"
		}
	}
	step.Printf("%s", strings.Join(parts, ", "))
}

func (w *queueWorld) indexed(step *script.Step) {
	count, err := w.client.redis().HLen(w.ctx, w.key("pending")).Result()
	step.Must(err)
	step.Printf("indexed %d", count)
}

func (w *queueWorld) take(step *script.Step) {
	var wants []int64
	for _, word := range step.Words() {
		want, err := strconv.ParseInt(word, 10, 64)
		step.Must(err)
		wants = append(wants, want)
	}
	passed, err := w.client.Take(w.ctx, w.tableID, float64(step.Int("rate", 0)), wants)
	step.Must(err)
	step.Printf("passed %v", wants[:passed])
	w.setLastDraw(step, time.Now().Add(standStill)) // nothing is refilled before then
}

func (w *queueWorld) rest(step *script.Step) { w.setLastDraw(step, time.Now().Add(-step.Duration())) }

func (w *queueWorld) setLastDraw(step *script.Step, at time.Time) {
	step.Must(w.client.redis().HSet(w.ctx, w.key("tokens"), "at", at.UnixMilli()).Err())
}

func (w *queueWorld) depth(step *script.Step) {
	depth, err := w.client.Depth(w.ctx, w.tableID)
	step.Must(err)
	step.Printf("entries=%d commits=%d files=%d bytes=%d", depth.Entries, depth.Commits, depth.Files, depth.Bytes)
}

// oldest tells only an entry with an id from 1970 from one that the script has appended.
func (w *queueWorld) oldest(step *script.Step) {
	const decade = 10 * 365 * 24 * time.Hour
	depth, err := w.client.Depth(w.ctx, w.tableID)
	step.Must(err)
	if depth.Oldest > decade {
		step.Printf("decades old")
		return
	}
	step.Printf("recent")
}

func (w *queueWorld) waiting(step *script.Step) {
	waiting, err := w.client.Waiting(w.ctx, []string{"t1", "t2"})
	step.Must(err)
	step.Printf("waiting %v", waiting)
}

func (w *queueWorld) keys(step *script.Step) {
	prefix := strings.TrimSuffix(w.key("stream"), "stream")
	keys, err := w.client.redis().Keys(w.ctx, prefix+"*").Result()
	step.Must(err)
	for i := range keys {
		keys[i] = strings.TrimPrefix(keys[i], prefix)
	}
	slices.Sort(keys)
	step.Printf("keys %v", keys)
}

func (w *queueWorld) crashes(step *script.Step) {
	depth, err := w.client.Depth(w.ctx, w.tableID)
	step.Must(err)
	step.Printf("deaths %d", depth.Crashes)
}

// live makes a flusher live for so long from now on.
func (w *queueWorld) live(step *script.Step, owner string, life time.Duration) {
	_, _, err := w.client.run(w.ctx, "showing life", w.tableID, aliveScript, owner, life.Milliseconds())
	step.Must(err)
}

func (w *queueWorld) die(step *script.Step) { w.live(step, step.Word(), 0) }

func (w *queueWorld) renew(step *script.Step) {
	step.Must(w.client.Renew(w.ctx, w.tableID, step.Word(), standStill))
}

func (w *queueWorld) stepBack(step *script.Step) {
	const ahead = 48 * time.Hour
	step.Must(w.client.redis().PExpire(w.ctx, w.key("lock"), ahead).Err())
	w.setLastDraw(step, time.Now().Add(ahead))
}

func (w *queueWorld) suspect(step *script.Step) {
	owner, id := step.Word(), step.Word()
	crashes, err := w.client.Suspect(w.ctx, w.tableID, owner, id)
	step.Must(err)
	w.live(step, owner, standStill)
	step.Printf("%d died at %s", crashes, id)
}
