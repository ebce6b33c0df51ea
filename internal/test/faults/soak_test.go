package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	shortFaults, soakFaults = 20, 50
	writersPerStorm         = 8
	// commitsPerBurst must land after a burst before the next one starts.
	commitsPerBurst = 20

	killBeforeWrite = "kill all replicas between an answer and its write"
)

// counts numbers things by name.
type counts map[string]int

func (t counts) total() (sum int) {
	for _, n := range t {
		sum += n
	}
	return sum
}

func (t counts) add(other counts) {
	for name, n := range other {
		t[name] += n
	}
}

func (t counts) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprint(name, " ", t[name]))
	}
	return strings.Join(parts, ", ")
}

// report is what one storm, or several, came to.
type report struct{ faults, work, answers counts }

func newReport() report { return report{counts{}, counts{}, counts{}} }

func (r report) String() string {
	return fmt.Sprintf("%d faults\nfaults: %v\nwork: %v\nanswers: %v", r.faults.total(), r.faults, r.work, r.answers)
}

func TestSoak(t *testing.T) {
	weirtest.Tool(t, "proxy", "nginx")
	seeds, faults := chooseSeeds(t)
	var mu sync.Mutex
	total, passed := newReport(), 0
	t.Cleanup(func() { t.Logf("%d of %d seeds passed, with %v", passed, len(seeds), total) })
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			r := storm(t, seed, faults)
			t.Logf("WEIR_SOAK_SEED=%d: %v", seed, r)
			mu.Lock()
			defer mu.Unlock()
			total.faults.add(r.faults)
			total.work.add(r.work)
			total.answers.add(r.answers)
			if !t.Failed() {
				passed++
			}
		})
	}
}

func chooseSeeds(t *testing.T) (seeds []uint64, faults int) {
	number := func(variable string) uint64 {
		n, err := strconv.ParseUint(os.Getenv(variable), 10, 64)
		if err != nil {
			t.Fatalf("%s must be a whole number", variable)
		}
		return n
	}
	switch {
	case os.Getenv("WEIR_SOAK_SEED") != "":
		return []uint64{number("WEIR_SOAK_SEED")}, soakFaults
	case os.Getenv("WEIR_SOAK_SEEDS") != "":
		for range number("WEIR_SOAK_SEEDS") {
			seeds = append(seeds, uint64(rand.Uint32()))
		}
		return seeds, soakFaults
	}
	return []uint64{1}, shortFaults
}

// storm runs writers against a deployment through at least so many faults, and then checks all that they were told.
func storm(t *testing.T, seed uint64, faults int) report {
	env, clock := weirtest.NewWithClock(t)
	if env.Stack.EmbeddedS3 {
		t.Skip("only MinIO can be crashed")
	}
	site, book, r := newSite(env.Migrate(), clock), newLedger(), newReport()
	client := env.Client(site.url, "")
	tables := []api.Table{
		createTable(client, "plain", ""),
		// This one splits requests over batches, and is throttled as soon as compaction falters.
		createTable(client, "tight", `, "batching": {"maxCommits": 2}, "throttle": {"slowFiles": 8, "stopFiles": 16}`),
	}
	defer func() {
		for _, created := range tables {
			if t.Failed() {
				t.Logf("the head of %s: %s", created.Name, weirtest.JSON(env.Table(created.Name).Head))
			}
		}
	}()
	drills := newDrills(env, site, book, tables)
	writers := startWriters(env, site.url, book, seed, writersPerStorm, tables...)
	rows := startRowWriters(env, client, seed)
	keyed := startKeyedWriters(env, client, seed)
	catalog := startCatalogClients(env, client, seed)
	crowd := startCrowd(env, client, seed)
	undos := startUndos(env, client, seed)
	dice := rand.New(rand.NewPCG(seed, 0))
	burst := func() {
		kinds, err := site.burst(dice)
		weirtest.Must(t, err)
		for _, kind := range kinds {
			r.faults[kind]++
		}
	}
	// The first burst meets a clock, and fences, that are ahead. The second meets the recovery from that.
	drills.stepAhead()
	burst()
	weirtest.Must(t, clock.Set(0))
	r.faults["step the clock ahead and back"]++
	for r.faults.total() < faults {
		burst()
		awaitCommits(t, &book.commits, commitsPerBurst)
	}
	r.faults[killBeforeWrite] += rows.killBeforeWrite(site)
	drills.fillRedis()
	r.faults["fill Redis"]++
	for victim := range site.replicas {
		r.faults["kill a replica"] += drills.timeTakeover(victim)
	}
	writers.finish(t)
	rows.finish(t)
	keyed.finish(t)
	catalog.finish(t)
	undos.finish(t)
	crowd.finish(t)
	// nginx may shun a replica for a while yet, and would answer in its place.
	client = env.Client(site.replicas[0].URL(), "")
	for _, created := range tables {
		r.work.add(audit(env, client, book, created.Name).work())
	}
	r.work.add(rows.audit(client))
	r.work.add(keyed.audit(client))
	r.work.add(catalog.audit(client))
	r.work.add(undos.audit(client))
	r.work.add(crowd.audit(client))
	r.work.add(book.work())
	for _, l := range book.letters {
		for _, a := range l.answers {
			r.answers[a.outcome]++
		}
	}
	for _, kind := range []string{
		"commits", "compactions", "files cleaned up", "snapshot objects", "Delta versions",
		"stages published", "stages dropped", "presigned files", "row requests", "requests of events", "alterations", "erasures", "keyed requests", "keyed compactions", "reads of rows",
		"catalog commits", "snapshots read", "tags", "undos", "entries in shared objects",
	} {
		if r.work[kind] == 0 {
			t.Errorf("the storm proves little, as it saw no %s", kind)
		}
	}
	if r.faults[killBeforeWrite] == 0 {
		t.Errorf("the storm proves little, as it did not %s", killBeforeWrite)
	}
	return r
}

// work counts what a drained table has been through.
func (e *evidence) work() counts {
	work := counts{"versions": len(e.log), "Delta versions": e.firstDelta + len(e.delta)}
	for _, entry := range e.log {
		for _, commit := range entry.Commits {
			if work["files cleaned up"] += len(commit.Removed); commit.Job != nil {
				work["compactions"]++
			} else {
				work["commits"]++
			}
		}
	}
	own := strings.TrimSuffix(e.table.TransactionPrefix, "transactions/")
	for key := range e.keys {
		if strings.HasPrefix(key, own+"snapshots/") {
			work["snapshot objects"]++
		}
	}
	return work
}

// work counts what only the writers know of.
func (l *ledger) work() counts {
	work := counts{}
	for _, sent := range l.letters {
		applied := slices.ContainsFunc(sent.answers, func(a answer) bool { return a.outcome == committed })
		switch {
		case sent.stage != nil && applied:
			work["stages published"]++
		case sent.stage != nil:
			work["stages dropped"]++
		}
		for _, file := range sent.Add {
			if applied && l.isPresigned(file) {
				work["presigned files"]++
			}
		}
	}
	return work
}
