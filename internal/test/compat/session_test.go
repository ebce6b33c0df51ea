package compat

import (
	"net/http"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

// session calls every operation of the release on an empty installation. Its replies have the same shape in every run.
func session(r replica) []exchange {
	s := &transcript{to: r}
	tableRequests(s)
	commitRequests(s)
	readRequests(s)
	jobRequests(s)
	stageRequests(s)
	s.do(http.StatusOK, "GET /healthz", "")
	s.do(http.StatusOK, "GET /readyz", "")
	s.do(http.StatusNotFound, "GET /no/such/route", "")
	return s.exchanges
}

func tableRequests(s *transcript) {
	s.do(http.StatusOK, "GET /tables", "")
	s.do(http.StatusCreated, "PUT /tables/plain", `{}`)
	s.do(http.StatusOK, "PUT /tables/plain", `{}`)
	s.do(http.StatusConflict, "PUT /tables/plain", `{"partitionBy": ["day"]}`)
	s.do(http.StatusCreated, "PUT /tables/tuned", everySetting)
	s.do(http.StatusCreated, "PUT /tables/t", `{"partitionBy": ["day"], "sortBy": ["price"], "verifyFiles": false, "schema": `+nestedSchema+`}`)
	s.do(http.StatusOK, "PATCH /tables/t", `{"compaction": {"leaseSeconds": 3600, "maxAttempts": 1}}`)
	s.do(http.StatusBadRequest, "PATCH /tables/t", `{"partitionBy": []}`)
	s.do(http.StatusBadRequest, "PUT /tables/bad", `{"noSuchSetting": 1}`)
	s.do(http.StatusConflict, "PUT /tables/bad", `{"location": "`+s.to.Table("plain").Location+`"}`)
	s.do(http.StatusOK, "GET /tables/t", "")
	s.do(http.StatusOK, "GET /tables?limit=2", "")
	s.do(http.StatusNoContent, "DELETE /tables/tuned", "")
	s.do(http.StatusNotFound, "GET /tables/tuned", "")
	for _, list := range []string{"files", "log?wait=0", "partitions", "offsets", "jobs", "quarantine", "stages", "dead-letters"} {
		s.do(http.StatusOK, "GET /tables/plain/"+list, "")
	}
}

func commitRequests(s *transcript) {
	const commit = "POST /tables/t/commits"
	s.do(http.StatusOK, "POST /tables/t/uploads", `{"paths": ["day=2001-01-01/a"]}`)
	s.do(http.StatusOK, commit, `{"id": "first", "offsets": [{"source": "s", "from": 0, "to": 5}], "add": [
		{"path": "day=2001-01-01/a", "size": 1, "rows": 1, "stats": {"minValues": {"price": 1.5}, "nullCount": {"price": 0}}},
		{"path": "undated", "size": 1, "rows": 1, "partition": {"day": null}}]}`)
	s.do(http.StatusUnprocessableEntity, commit, `{"id": "first", "remove": ["undated"]}`)
	s.do(http.StatusConflict, commit, `{"id": "clash", `+adds("day=2001-01-01/a")+`}`)
	s.do(http.StatusConflict, commit, `{"remove": ["none"]}`)
	s.do(http.StatusConflict, commit, `{"offsets": [{"source": "s", "from": 1, "to": 2}]}`)
	s.do(http.StatusBadRequest, commit, `{`+adds("no-partition")+`}`)
	s.do(http.StatusBadRequest, commit, `{`)
	s.do(http.StatusRequestEntityTooLarge, commit, weirtest.JSON(api.Commit{Add: weirtest.Files("day=2001-01-01/", 10_001)}))
	s.do(http.StatusOK, "GET /tables/t/commits/first", "")
	s.do(http.StatusOK, "GET /tables/t/commits/clash", "")
	s.do(http.StatusUnprocessableEntity, "GET /tables/t/commits/first?digest="+strings.Repeat("0", 64), "")
	s.do(http.StatusNotFound, "GET /tables/t/commits/none?wait=0", "")
	s.do(http.StatusOK, "POST /commits", `{"ordered": true, "commits": [
		{"table": "plain", `+adds("a")+`}, {"table": "plain", "remove": ["none"]}, {"table": "plain", `+adds("b")+`},
		{"table": "none", `+adds("a")+`}]}`)
	s.do(http.StatusOK, "POST /tables/t/transactions", `{"id": "import", "commits": [{`+adds("day=2001-01-02/a")+`}, {"remove": ["none"]}]}`)
	s.do(http.StatusOK, "POST /tables/t/transactions", `{"id": "vain", "commits": [{"remove": ["none"]}]}`)
	s.do(http.StatusOK, commit, `{"removePartitions": [{"day": "2001-01-02"}]}`)

	s.do(http.StatusCreated, "PUT /tables/slow", `{"batching": {"windowMs": 60000}}`)
	s.do(http.StatusAccepted, "POST /tables/slow/commits?wait=0", `{"id": "waiting", `+adds("a")+`}`)
	s.do(http.StatusOK, "GET /tables/slow/commits/waiting?wait=0", "")

	s.do(http.StatusCreated, "PUT /tables/checked", `{"verifyFiles": true}`)
	s.do(http.StatusBadRequest, "POST /tables/checked/commits", `{`+adds("never-uploaded")+`}`)

	s.do(http.StatusCreated, "PUT /tables/full", `{"throttle": {"slowFiles": 10, "stopFiles": 20}}`)
	s.to.Add("full", "a", 30)
	s.do(http.StatusTooManyRequests, "POST /tables/full/commits?wait=0", `{`+adds("b")+`}`)
}

func readRequests(s *transcript) {
	for _, list := range []string{"t/files", "t/files?version=1&prefix=day", "t/log", "t/log?limit=1", "t/partitions", "t/offsets", "plain/files", "plain/partitions"} {
		s.do(http.StatusOK, "GET /tables/"+list, "")
	}
	page := weirtest.As[api.FilePage](s.do(http.StatusOK, "GET /tables/t/files?limit=1", ""))
	s.do(http.StatusOK, "GET /tables/t/files?cursor="+*page.NextCursor, "")
	s.do(http.StatusBadRequest, "GET /tables/t/files?limit=many", "")
}

func jobRequests(s *transcript) {
	lease := func() api.Job {
		return weirtest.As[api.JobPage](s.do(http.StatusOK, "GET /jobs?table=t&worker=w&wait=25", "")).Jobs[0]
	}
	s.do(http.StatusOK, "GET /jobs?table=t&wait=0", "")
	s.to.Add("t", "day=2001-01-03/", 10)
	job := lease()
	at := "/jobs/" + job.ID
	s.do(http.StatusOK, "POST "+at+"/heartbeat", `{"token": "`+job.Token+`", "rowsDone": 1}`)
	s.do(http.StatusOK, "GET "+at, "")
	s.do(http.StatusOK, "POST "+at+"/fail", `{"token": "`+job.Token+`", "reason": "no memory"}`)
	s.do(http.StatusConflict, "POST "+at+"/heartbeat", `{"token": "`+job.Token+`"}`)
	s.do(http.StatusOK, "POST "+at+"/retry", "")
	job = lease()
	s.do(http.StatusOK, "POST "+at+"/complete", weirtest.JSON(weirtest.Result(job)))
	s.do(http.StatusOK, "GET /tables/t/jobs", "")
	s.do(http.StatusOK, "GET /tables/t/log?after=4", "")
	s.do(http.StatusNotFound, "GET /jobs/none", "")

	// Two files are too few for the planner, so only these requests make jobs of them.
	s.to.Add("t", "day=2001-01-04/", 2)
	const partition = `{"partition": {"day": "2001-01-04"}}`
	job = weirtest.As[api.JobPage](s.do(http.StatusAccepted, "POST /tables/t/compactions", partition)).Jobs[0]
	s.do(http.StatusOK, "POST /jobs/"+job.ID+"/cancel", "")
	s.do(http.StatusAccepted, "POST /tables/t/compactions", partition)
	job = lease()
	s.do(http.StatusOK, "POST /jobs/"+job.ID+"/fail", `{"token": "`+job.Token+`", "reason": "torn", "badInputs": ["day=2001-01-04/000000"]}`)
	s.do(http.StatusOK, "GET /tables/t/quarantine", "")
	s.do(http.StatusOK, "DELETE /tables/t/quarantine", "")
}

func stageRequests(s *transcript) {
	const stage = "/tables/t/stages/fix"
	s.do(http.StatusCreated, "PUT "+stage, `{"partitions": [{"day": "2001-01-01"}]}`)
	s.do(http.StatusConflict, "PUT "+stage, `{}`)
	s.do(http.StatusOK, "GET "+stage+"/diff", "")
	s.do(http.StatusOK, "POST "+stage+"/changes", `{"remove": ["day=2001-01-01/a"], `+adds("day=2001-01-01/b")+`}`)
	s.do(http.StatusOK, "GET "+stage, "")
	s.do(http.StatusOK, "GET "+stage+"/files?prefix=day=2001-01-01", "")
	s.do(http.StatusOK, "GET "+stage+"/diff", "")
	s.do(http.StatusCreated, "PUT /tables/t/stages/scratch", "")
	s.do(http.StatusOK, "GET /tables/t/stages", "")
	s.do(http.StatusOK, "POST "+stage+"/publish", "")
	s.do(http.StatusNoContent, "DELETE /tables/t/stages/scratch", "")
	s.do(http.StatusNotFound, "GET /tables/t/stages/scratch", "")
}
