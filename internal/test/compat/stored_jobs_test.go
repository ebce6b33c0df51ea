package compat

import (
	"net/http"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestJobsGoOn(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		old := startReleased(t, release)
		old.Create("t", `{"partitionBy": ["day"], "compaction": {"leaseSeconds": 3600, "maxAttempts": 1}}`)
		lease := func(folder string) api.Job {
			old.Add("t", folder, 10)
			return old.Lease()
		}
		leased, finished, parked, spoiled := lease("day=1/"), lease("day=2/"), lease("day=3/"), lease("day=4/")
		heartbeat := "POST /jobs/" + leased.ID + "/heartbeat"
		old.Do(heartbeat, `{"token": "`+leased.Token+`", "rowsDone": 5}`).Want(http.StatusOK)
		old.Do("POST /jobs/"+parked.ID+"/fail", `{"token": "`+parked.Token+`", "reason": "no memory"}`).Want(http.StatusOK)
		old.env.Exec(`UPDATE jobs SET retry_at = retry_at + interval '1 hour'`) // it stays parked, however slow the upgrade
		old.Do("POST /jobs/"+spoiled.ID+"/fail", `{"token": "`+spoiled.Token+`", "reason": "torn", "badInputs": ["day=4/000000"]}`).Want(http.StatusOK)
		before := transcript{to: old}
		before.do(http.StatusOK, "POST /jobs/"+finished.ID+"/complete", weirtest.JSON(weirtest.Result(finished)))
		old.Add("t", "day=5/", 10)
		weirtest.Eventually(t, "a job is queued", func() bool { return len(old.Jobs("t", "queued")) == 1 })
		for state, job := range map[string]api.Job{"leased": leased, "finished": finished, "parked": parked} {
			weirtest.Equal(t, "a job's state", old.Job(job.ID).State, state)
		}
		queued := old.Jobs("t", "queued")[0]
		before.do(http.StatusOK, "GET /tables/t/jobs", "")
		before.do(http.StatusOK, "GET /tables/t/log", "")
		quarantine := weirtest.As[api.QuarantinePage](before.do(http.StatusOK, "GET /tables/t/quarantine", ""))
		weirtest.Equal(t, "quarantined files", len(quarantine.Files), 1)

		current := old.upgrade()
		before.wantSameFrom(current)
		current.Do(heartbeat, `{"token": "`+parked.Token+`"}`).WantProblem(http.StatusConflict, "lease_lost")
		current.Do(heartbeat, `{"token": "`+leased.Token+`", "rowsDone": 6}`).Want(http.StatusOK)
		current.Complete(leased).Want(http.StatusOK)
		weirtest.Equal(t, "attempts of the job that was leased", len(current.Job(leased.ID).Attempts), 1)

		next := current.Lease()
		weirtest.Equal(t, "the next job", next.ID, queued.ID)
		current.Complete(next).Want(http.StatusOK)
		current.Do("POST /jobs/"+parked.ID+"/retry", "").Want(http.StatusOK)
		next = current.Lease()
		weirtest.Equal(t, "the retried job", next.ID, parked.ID)
		current.Complete(next).Want(http.StatusOK)
		weirtest.Equal(t, "files: four outputs, and the inputs of the spoiled job", current.Table("t").Files, 14)
	})
}
