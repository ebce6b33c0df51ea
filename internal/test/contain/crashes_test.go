package contain

import (
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// fatalCrashes replicas die at a commit before it is rejected: two at its batch, and two at it alone.
const fatalCrashes = 4

// trap holds every replica that comes to the commit "held", so that a test can end it there.
type trap struct {
	env     *weirtest.Env
	replica *proctest.Process
	*weirtest.Client
}

const heldBackends = ` FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`

// newTrap queues commits with the given ids in one request.
func newTrap(t *testing.T, ids ...string) trap {
	env := newEnv(t)
	replica, c := start(env, noCompaction)
	env.Exec(`
		CREATE TABLE released ();
		CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN WHILE NOT EXISTS (SELECT FROM released) LOOP PERFORM pg_sleep(0.5); END LOOP; RETURN NEW; END';
		CREATE TRIGGER hold BEFORE INSERT ON live_files FOR EACH ROW WHEN (NEW.key LIKE '%held%') EXECUTE FUNCTION hold()`)
	var list api.CommitList
	for _, id := range ids {
		list.Commits = append(list.Commits, api.TableCommit{Table: "t", ID: id, Add: weirtest.Files(id, 1)})
	}
	c.Do("POST /commits?wait=0", weirtest.JSON(list)).Want(200)
	return trap{env, replica, c}
}

// catch waits until the replica is held, or reports that the queue has drained.
func (tr trap) catch() (caught bool) {
	weirtest.Eventually(tr.env.T, "the replica is at the commit, or past it", func() bool {
		caught = tr.env.Count(`SELECT count(*)`+heldBackends) > 0
		return caught || tr.Table("t").Queued == 0 && tr.Table("t").Files > 0
	})
	return caught
}

// undo rolls back what an ended replica has left in Postgres.
func (tr trap) undo() { tr.env.Exec(`SELECT pg_terminate_backend(pid, 10000)` + heldBackends) }

func (tr trap) release() { tr.env.Exec(`INSERT INTO released DEFAULT VALUES`) }

func TestACommitThatKeepsKillingReplicasIsRejected(t *testing.T) {
	tr := newTrap(t, "before", "held", "after")
	for crashes := 0; tr.catch(); crashes++ {
		if crashes == 3*fatalCrashes {
			t.Fatalf("the commit is still taken up after %d deaths", crashes)
		}
		weirtest.Must(t, tr.replica.Kill())
		tr.undo()
		weirtest.Must(t, tr.replica.Start(t.Context()))
	}
	tr.Do("POST /tables/t/commits", weirtest.Adding("held")).WantProblem(400, "invalid_request", "replicas in a row died")
	weirtest.Equal(t, "files", weirtest.Paths(tr.List("t")), []string{"after000000", "before000000"})
}

func TestReplicasThatStopCleanlyCountAgainstNoCommit(t *testing.T) {
	tr := newTrap(t, "held", "after")
	for range fatalCrashes {
		weirtest.Equal(t, "the replica is held", tr.catch(), true)
		weirtest.Must(t, tr.replica.Stop())
		tr.undo()
		weirtest.Must(t, tr.replica.Start(t.Context()))
	}
	tr.release()
	awaitFiles(t, tr.Client, 2)
}

func TestCrashesAtOneCommitDoNotCountAgainstTheNext(t *testing.T) {
	tr := newTrap(t, "held", "after")
	for crash := 1; crash <= fatalCrashes; crash++ {
		weirtest.Equal(t, "the replica is held", tr.catch(), true)
		weirtest.Must(t, tr.replica.Kill())
		if crash < fatalCrashes {
			tr.undo()
		} else {
			tr.release() // Postgres has the COMMIT already
		}
		weirtest.Must(t, tr.replica.Start(t.Context()))
	}
	weirtest.Eventually(t, "both have their verdicts", func() bool { return tr.env.Count(`SELECT count(*) FROM verdicts`) == 2 })
	tr.Do("POST /tables/t/commits", weirtest.Adding("after")).Want(200)
}

// The commit "held" stands for one that kills its replica. Another table's flush is slow, and so is under way whenever it may be.
func TestOnlyACommitThatWasAloneIsBlamed(t *testing.T) {
	tr := newTrap(t, "held")
	tr.Create("other", noCompaction)
	tr.env.Exec(`
		CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3); RETURN NEW; END';
		CREATE TRIGGER slow BEFORE INSERT ON live_files FOR EACH ROW WHEN (NEW.key LIKE '%slow%') EXECUTE FUNCTION slow();
		CREATE OR REPLACE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN PERFORM pg_advisory_xact_lock_shared(7); PERFORM pg_sleep(600); RETURN NEW; END'`)
	// A removal keeps it out of a shared flush.
	tr.Do("POST /tables/other/commits?wait=0", `{"id": "slow", "add": [{"path": "slow", "size": 1, "rows": 1}], "removePartitions": [{}]}`).Want(202)
	weirtest.Eventually(t, "both flushes are under way", func() bool { return tr.env.Count(`SELECT count(*)`+heldBackends) == 2 })
	for crashes := 0; tr.env.Count(`SELECT count(*) FROM verdicts WHERE key LIKE '%held'`) == 0; crashes++ {
		if crashes == 3*fatalCrashes {
			t.Fatalf("the commit is still taken up after %d deaths", crashes)
		}
		weirtest.Must(t, tr.replica.Kill())
		tr.undo()
		weirtest.Must(t, tr.replica.Start(t.Context()))
		weirtest.Eventually(t, "the replica is at the commit, or has rejected it", func() bool {
			return tr.env.Count(`SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7`)+
				tr.env.Count(`SELECT count(*) FROM verdicts WHERE key LIKE '%held'`) > 0
		})
		// The other flush gets some time to begin, if it may.
		for wait := 0; wait < 20 && tr.env.Count(`SELECT count(*)`+heldBackends) < 2; wait++ {
			time.Sleep(100 * time.Millisecond)
		}
	}
	tr.Do("POST /tables/t/commits", weirtest.Adding("held")).WantProblem(400, "invalid_request", "replicas in a row died")
	weirtest.Equal(t, "the slow commit", weirtest.As[api.Receipt](tr.Do("GET /tables/other/commits/slow", "")).Status, "committed")
}
