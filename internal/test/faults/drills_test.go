package faults

import (
	"context"
	"net/http"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	// takeoverLimit is how soon after a replica's death another must have flushed the table that it held.
	takeoverLimit = 5 * time.Second
	// stallLimit is the longest that a commit to an idle table may take, if a takeover is to be timed meanwhile.
	stallLimit = time.Second
	// takeoverTries bounds the deaths that are spent on one timing.
	takeoverTries = 6
)

// drills are the parts of a storm that are not left to the dice, since each has an outcome of its own to check. They
// run between bursts, while the writers go on.
type drills struct {
	env    *weirtest.Env
	site   *site
	tables []api.Table
	// probers has, for each replica, a writer to each table that goes past nginx.
	probers [][]*writer
}

func newDrills(env *weirtest.Env, s *site, book *ledger, tables []api.Table) *drills {
	d := &drills{env: env, site: s, tables: tables, probers: make([][]*writer, len(s.replicas))}
	for i, replica := range s.replicas {
		for j, to := range tables {
			d.probers[i] = append(d.probers[i], newWriter(env, replica.URL(), to, book, 0, writersPerStorm+i*len(tables)+j))
		}
	}
	env.Client(s.url, "").Create("idle", "{}")
	return d
}

// probe makes a commit that is never throttled, needs no upload and changes no file.
func (w *writer) probe() *letter {
	return w.ledger.add(api.TableCommit{Table: w.table, ID: w.nextName(), RemovePartitions: []api.Partition{{"day": new("none")}}})
}

// flush sends a letter until it is committed.
func (d *drills) flush(w *writer, l *letter) {
	d.env.T.Helper()
	weirtest.Eventually(d.env.T, w.table+" flushes", func() bool {
		w.send(d.env.T.Context(), false, 1, l)
		return l.last().outcome == committed
	})
}

// flushAll returns once every replica has committed to every table.
func (d *drills) flushAll() {
	d.env.T.Helper()
	for _, probers := range d.probers {
		for _, w := range probers {
			d.flush(w, w.probe())
		}
	}
}

// stepAhead leaves the clock ahead, and with it every fence.
func (d *drills) stepAhead() {
	d.env.T.Helper()
	weirtest.Must(d.env.T, d.site.clock.Set(clockStep))
	raiseFencesAhead(d.env, int64(len(d.tables)))
}

// fillRedis requires that a full Redis refuses a commit clearly, and takes it once there is room.
func (d *drills) fillRedis() {
	t := d.env.T
	t.Helper()
	d.flushAll()
	weirtest.Must(t, limitRedis(d.site.redis, tooLittleMemory))
	w := d.probers[0][0]
	refused := w.probe()
	weirtest.Eventually(t, "a commit gets queue_full", func() bool {
		w.send(t.Context(), false, 1, refused)
		return refused.last().outcome != unknown
	})
	weirtest.Equal(t, "the answer while Redis is full", refused.last().outcome, "queue_full")
	weirtest.Must(t, limitRedis(d.site.redis, noMemoryLimit))
	d.flush(w, refused)
}

// timeTakeover kills a replica in the middle of a flush, and requires that the other resumes in time.
func (d *drills) timeTakeover(victim int) (crashes int) {
	t := d.env.T
	t.Helper()
	for crashes = 1; crashes <= takeoverTries; crashes++ {
		took, stall := d.takeover(victim)
		t.Logf("flushing resumed %.1f s after a replica's death; an idle table's slowest commit took %.1f s", took.Seconds(), stall.Seconds())
		if took <= takeoverLimit {
			return crashes
		}
		if stall <= stallLimit {
			t.Errorf("flushing resumed only after %s, though the machine and the stores kept up", took)
			return crashes
		}
	}
	t.Errorf("flushing never resumed within %s in %d tries, and each time an idle table stalled too", takeoverLimit, takeoverTries)
	return takeoverTries
}

// takeover returns the time from a replica's death to the next commit, and the worst stall of the machine meanwhile.
func (d *drills) takeover(victim int) (took, stall time.Duration) {
	t := d.env.T
	t.Helper()
	d.flushAll() // the last burst is over
	survivor := 1 - victim
	// A worker writes its transaction object while it holds the table's lock.
	writing := flushOf(d.env, d.tables[0])
	weirtest.Eventually(t, "the replica flushes", func() bool { return d.site.puts[victim].set(writing, time.Second, 0) })
	weirtest.Must(t, d.site.replicas[victim].Kill())
	died := time.Now()

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	control := d.env.Client(d.site.replicas[survivor].URL(), "")
	slowest := weirtest.Later(func() time.Duration { return slowestCommit(ctx, control) })
	w := d.probers[survivor][0]
	d.flush(w, w.probe())
	took = time.Since(died)
	stop()
	stall = slowest()
	weirtest.Must(t, d.site.replicas[victim].Start(t.Context()))
	return took, stall
}

// slowestCommit commits to the idle table, whose lock no dead replica holds, until ctx ends.
func slowestCommit(ctx context.Context, c *weirtest.Client) (slowest time.Duration) {
	for since := time.Now(); ctx.Err() == nil; time.Sleep(resendPause) {
		reply := c.DoContext(ctx, "POST /tables/idle/commits", `{"removePartitions": [{}]}`)
		slowest = max(slowest, time.Since(since))
		if reply.Status == http.StatusOK {
			since = time.Now()
		}
	}
	return slowest
}
