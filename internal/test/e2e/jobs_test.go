package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

func tokenOf(job api.Job) string { return `{"token": "` + job.Token + `"}` }

func history(job api.Job) (outcomes []string) {
	for _, attempt := range job.Attempts {
		outcomes = append(outcomes, attempt.Outcome)
	}
	return outcomes
}

func awaitJobs(t *testing.T, c *weirtest.Client, name, state string, n int) {
	t.Helper()
	weirtest.Eventually(t, fmt.Sprint(n, " jobs are ", state), func() bool { return len(c.Jobs(name, state)) == n })
}

func TestAHeldJobCommitsAtTheFirstTry(t *testing.T) {
	_, weir := start(t, `{"partitionBy": ["day"], "sortBy": ["v"]}`)
	weir.Add("t", "day=a%20b/in", 10)
	job := weir.Lease()
	equal(t, "the lease", fmt.Sprint(job.Kind, job.State, job.Attempt, len(job.Inputs), job.SortBy), "systemleased1 10 [v]")
	equal(t, "outputPrefix", job.OutputPrefix, "day=a%20b/c-"+job.ID+"-1-")
	for _, reply := range together(1000, func(i int) weirtest.Reply {
		return weir.Do("POST /tables/t/commits", adding("", fmt.Sprint("day=a%20b/later", i)))
	}) {
		reply.Want(200)
	}
	weir.Do("POST /tables/t/commits", adding("", job.OutputPrefix+"x")).WantProblem(400, "invalid_request", "outputPrefix")
	stray := api.Completion{Token: job.Token, Outputs: []api.File{{Path: "day=a%20b/x", Rows: 100}}}
	weir.Do("POST /jobs/"+job.ID+"/complete", weirtest.JSON(stray)).WantProblem(400, "invalid_request", "outputPrefix")
	weir.Do("POST /jobs/"+job.ID+"/heartbeat", tokenOf(job)).Want(200)

	done := receipt(weir.Complete(job).Want(200))
	equal(t, "a resent result", receipt(weir.Complete(job).Want(200)), done)
	equal(t, "files", weir.Table("t").Files, 1001)
	finished := weir.Job(job.ID)
	equal(t, "the job", fmt.Sprint(finished.State, history(finished), finished.Token), "finished[committed]")
	logged := readLog(weir.Client, fmt.Sprint("after=", done.Version-1))[0].Commits[0]
	equal(t, "the log", fmt.Sprint(*logged.Job, logged.Attempt.Worker, len(logged.Removed)), job.ID+"test10")
}

func TestRemovingAnInputCancelsTheJob(t *testing.T) {
	_, weir := start(t, `{"compaction": {"ratio": 1, "minFiles": 2}}`)
	weir.Add("t", "f", 3)
	job := weir.Lease()
	weir.Commit("t", api.Commit{Remove: []string{job.Inputs[0].Path}})
	equal(t, "state", weir.Job(job.ID).State, "cancelled")
	weir.Do("POST /jobs/"+job.ID+"/heartbeat", tokenOf(job)).WantProblem(409, "lease_lost")
	weir.Complete(job).WantProblem(409, "lease_lost")
	equal(t, "the next job", weir.Lease().Inputs, job.Inputs[1:])
}

func TestTwoResultsForOneJobInOneBatch(t *testing.T) {
	_, weir := start(t, pairs)
	weir.Add("t", "f", 2)
	old := weir.Lease()
	weir.Fail(old, api.Failure{Release: true})
	job := weir.Lease()
	item := func(job api.Job, name string) api.TableCommit {
		return api.TableCommit{Table: "t", Job: &api.JobRef{ID: job.ID, Token: job.Token}, Add: []api.File{{Path: job.OutputPrefix + name, Rows: 20}}}
	}
	results := api.CommitList{Commits: []api.TableCommit{item(old, "a"), item(job, "a"), item(job, "b"), item(job, "a")}}
	equal(t, "outcomes", bulk(weir.Client, "", weirtest.JSON(results)), []string{"rejected lease_lost", "committed", "refused id_reused", "committed"})
	equal(t, "files", weirtest.Paths(weir.List("t")), []string{job.OutputPrefix + "a"})
}

func TestAResultMustKeepTheRows(t *testing.T) {
	_, weir := start(t, pairs)
	weir.Add("t", "f", 2)
	job := weir.Lease()
	weir.Do("POST /jobs/"+job.ID+"/complete", `{"token": "`+job.Token+`", "outputs": []}`).WantProblem(409, "row_count_mismatch")
	weir.Patch("t", `{"compaction": {"allowRowChange": true}}`)
	job = weir.Lease()
	equal(t, "history", history(job), []string{"rejected", ""})
	weir.Do("POST /jobs/"+job.ID+"/complete", `{"token": "`+job.Token+`", "outputs": []}`).Want(200)
	equal(t, "files", weir.Table("t").Files, 0)
}

func TestPollersOnTwoReplicasGetDisjointInputs(t *testing.T) {
	env, weir := start(t, pairs)
	replicas := []*weirtest.Replica{weir, env.Start()}
	polled := weirtest.Later(func() []weirtest.Reply {
		return together(50, func(i int) weirtest.Reply { return replicas[i%2].Do("GET /jobs?wait=25", "") })
	})
	weirtest.Eventually(t, "all polls are parked", func() bool {
		return weir.Metric("weir_parked_polls")+replicas[1].Metric("weir_parked_polls") == 50
	})
	weir.Add("t", "f", 100)
	inputs := map[string]bool{}
	for _, reply := range polled() {
		equal(t, "Cache-Control", reply.Want(200).Header.Get("Cache-Control"), "no-store")
		jobs := weirtest.As[api.JobPage](reply).Jobs
		equal(t, "jobs in a reply", len(jobs), 1)
		for _, input := range jobs[0].Inputs {
			inputs[input.Path] = true
		}
	}
	equal(t, "distinct inputs", len(inputs), 100)
}

func TestNothingIsKeptOfAPollerThatLeft(t *testing.T) {
	_, weir := start(t, pairs)
	ctx, leave := context.WithCancel(t.Context())
	left := weirtest.Later(func() weirtest.Reply { return weir.DoContext(ctx, "GET /jobs", "") })
	weirtest.Eventually(t, "the poll is parked", func() bool { return weir.Metric("weir_parked_polls") == 1 })
	leave()
	left()
	weirtest.Eventually(t, "the poll is gone", func() bool { return weir.Metric("weir_parked_polls") == 0 })
	weir.Add("t", "f", 2)
	equal(t, "attempt", weir.Lease().Attempt, 1)
}

func TestJobsOfDeadCompactorsAreOfferedAgain(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart ", restart), func(t *testing.T) {
			_, weir := start(t, `{"compaction": {"ratio": 1, "minFiles": 2, "maxFiles": 2, "leaseSeconds": 2}}`)
			weir.Add("t", "f", 6)
			dead := map[string]api.Job{}
			weir.Do("POST /tables/t/compactions", "").Want(202)
			for _, job := range weir.Poll("max=3") {
				dead[job.ID] = job
			}
			weir.Patch("t", `{"compaction": {"leaseSeconds": 600, "enabled": false}}`)
			if restart {
				weir.Restart()
			}
			equal(t, "leased", len(dead), 3)
			for range 3 {
				job := weir.Lease()
				equal(t, "attempt", job.Attempt, 2)
				weir.Complete(dead[job.ID]).WantProblem(409, "lease_lost")
				weir.Complete(job).Want(200)
			}
			equal(t, "files", weir.Table("t").Files, 3)
		})
	}
}

func TestHeartbeatsWithoutProgressEndTheAttempt(t *testing.T) {
	_, weir := start(t, `{"compaction": {"ratio": 1, "minFiles": 2, "stallSeconds": 1}}`)
	weir.Add("t", "f", 2)
	job := weir.Lease()
	weirtest.Eventually(t, "the lease is lost", func() bool {
		return weir.Do("POST /jobs/"+job.ID+"/heartbeat", `{"token": "`+job.Token+`", "rowsDone": 5}`).Status == 409
	})
	equal(t, "the reason", strings.HasPrefix(weir.Lease().Attempts[0].Reason, "no progress for 1 s"), true)
}

func TestALeaseOutlastsItsQueuedResult(t *testing.T) {
	_, weir := start(t, `{"compaction": {"ratio": 1, "minFiles": 2, "maxFiles": 2, "leaseSeconds": 6}}`)
	weir.Add("t", "f", 4)
	weir.Patch("t", batchOf(2))
	awaitJobs(t, weir.Client, "t", "queued", 2)
	jobs := weir.Poll("max=2")
	result := weir.Do("POST /jobs/"+jobs[0].ID+"/complete?wait=0", weirtest.JSON(weirtest.Result(jobs[0]))).Want(202)
	// The job without a result shows when both leases would have run out.
	equal(t, "the job offered again", weir.Lease().ID, jobs[1].ID)
	weir.Add("t", "fills-the-batch", 1)
	equal(t, "the result", receipt(weir.Do("GET "+result.Header.Get("Location"), "")).Status, "committed")
}

func TestFailingParksAndBlocksNothingElse(t *testing.T) {
	_, weir := start(t, `{"compaction": {"ratio": 1, "minFiles": 2, "maxAttempts": 2}}`)
	weir.Add("t", "bad", 2)
	weir.Fail(weir.Lease(), api.Failure{Release: true})
	equal(t, "after one failure", weir.Fail(weir.Lease(), api.Failure{Reason: "out of\x00memory"}).State, "queued")
	parked := weir.Fail(weir.Lease(), api.Failure{})
	equal(t, "after two", fmt.Sprint(parked.State, history(parked), weir.Table("t").ParkedJobs), "parked[released failed failed] 1")
	equal(t, "backoff in seconds", parked.RetryAt.Sub(*parked.Attempts[2].EndedAt).Seconds(), 60)

	weir.Add("t", "good", 2)
	weir.Complete(weir.Lease()).Want(200)
	weir.Do("POST /jobs/"+parked.ID+"/retry", "").Want(200)
	equal(t, "retried", weir.Lease().ID, parked.ID)
	equal(t, "cancelled", weirtest.As[api.Job](weir.Do("POST /jobs/"+parked.ID+"/cancel", "")).State, "cancelled")
	equal(t, "freed inputs and the other's output", len(weir.Lease().Inputs), 3)
	weir.Do("GET /jobs/nonsense", "").WantProblem(404, "job_not_found")
}

func TestAParkedJobComesBackAfterItsBackoff(t *testing.T) {
	env, weir := start(t, `{"compaction": {"ratio": 1, "minFiles": 2, "maxAttempts": 1}}`)
	weir.Add("t", "f", 2)
	parked := weir.Fail(weir.Lease(), api.Failure{})
	env.Exec(`UPDATE jobs SET retry_at = retry_at - interval '1 minute'`)
	equal(t, "the job", weir.Lease().ID, parked.ID)
}

func TestQuarantineSetsAsideOnlyTheNamedFiles(t *testing.T) {
	_, weir := start(t, `{"compaction": {"ratio": 1, "minFiles": 2}}`)
	weir.Add("t", "f", 4)
	job := weir.Lease()
	weir.Do("POST /jobs/"+job.ID+"/fail", `{"token": "`+job.Token+`", "badInputs": ["other"]}`).WantProblem(400, "invalid_request", "badInputs[0]")
	weir.Fail(job, api.Failure{Reason: "not Parquet", BadInputs: []string{"f000001"}})
	listed := weirtest.As[api.QuarantinePage](weir.Do("GET /tables/t/quarantine", "")).Files
	equal(t, "quarantine", listed[0].Path+": "+listed[0].Reason, "f000001: not Parquet")
	equal(t, "backlog", weir.Drained("t").Backlog, 3)
	weir.Complete(weir.Lease()).Want(200)
	equal(t, "jobs while it is set aside", len(weir.Poll("wait=0")), 0)
	weir.Do("DELETE /tables/t/quarantine", "").Want(200)
	equal(t, "inputs once it is released", len(weir.Lease().Inputs), 2)
}

func TestGroupsKeepHugeJobsFromSmallOnes(t *testing.T) {
	_, weir := start(t, `{"partitionBy": ["p"], "compaction": {"ratio": 1, "minFiles": 2,
		"groups": [{"name": "big", "maxBytes": 0}, {"name": "default", "maxBytes": 5000}]}}`)
	weir.Add("t", "p=huge/", 50)
	weir.Add("t", "p=small/", 2)
	equal(t, "the default group's job", *weir.Lease().Partition["p"], "small")
	equal(t, "the autoscaling signal", weir.Metric(`weir_jobs_queued{group="big"}`), 1)
	weir.Patch("t", `{"compaction": {"groups": [{"name": "default", "maxBytes": 0}]}}`)
	equal(t, "a job whose group is gone", *weir.Lease().Partition["p"], "huge")
}

func TestJobsComeByKindThenByFiles(t *testing.T) {
	_, weir := start(t, `{"partitionBy": ["p"]}`)
	weir.Add("t", "p=few/", 10)
	weir.Add("t", "p=many/", 300)
	weir.Add("t", "p=asked/", 3)
	awaitJobs(t, weir.Client, "t", "queued", 3)
	planned := weirtest.As[api.JobPage](weir.Do("POST /tables/t/compactions", `{"partition": {"p": "asked"}}`).Want(202)).Jobs
	equal(t, "planned on request", len(planned), 1)
	var order []string
	for _, job := range weir.Poll("max=4") {
		order = append(order, fmt.Sprint(job.Kind, " ", *job.Partition["p"], " ", len(job.Inputs)))
	}
	equal(t, "order", order, []string{"user asked 3", "system many 100", "system many 100", "system few 10"})
}

func TestNoTableStarves(t *testing.T) {
	_, weir := start(t, pairs)
	weir.Create("quiet", pairs)
	weir.Add("t", "f", 100)
	weir.Do("POST /tables/t/compactions", "").Want(202)
	weir.Add("quiet", "f", 2)
	awaitJobs(t, weir.Client, "quiet", "queued", 1)
	equal(t, "a poll for one table", weir.Poll("table=t")[0].Table, "t")
	for leases := 0; weir.Lease().Table != "quiet"; leases++ {
		if leases > 10 {
			t.Fatal("one table's user jobs keep another's system job waiting")
		}
	}
}

func TestOldFilesNeedNoMinFiles(t *testing.T) {
	_, weir := start(t, `{"compaction": {"maxAgeSeconds": 2}}`)
	weir.Add("t", "f", 3)
	weir.Restart()
	equal(t, "inputs", len(weir.Lease().Inputs), 3)
}

func TestAPileOfFilesDrainsInBoundedReplies(t *testing.T) {
	_, weir := start(t, `{"throttle": {"stopFiles": 0}}`)
	for i := range 10 {
		weir.Add("t", fmt.Sprint("f", i, "-"), 10_000)
	}
	piled := weir.Drained("t")
	equal(t, "the pile", fmt.Sprint(piled.Backlog, piled.Admission, len(weir.Jobs("t", "queued"))), "100000open2")
	weir.Do("POST /tables/t/compactions", "").Want(202)
	for weir.Table("t").Files > 100 {
		var results api.CommitList
		inputs := 0
		for _, job := range weir.Poll("max=1000") {
			inputs += len(job.Inputs)
			results.Commits = append(results.Commits, api.TableCommit{Table: "t", Job: &api.JobRef{ID: job.ID, Token: job.Token}, Add: weirtest.Result(job).Outputs})
		}
		if inputs > 75_000 {
			t.Fatalf("one reply has %d inputs", inputs)
		}
		bulk(weir.Client, "", weirtest.JSON(results))
	}
	equal(t, "rows", weir.Table("t").Rows, 1_000_000)
}
