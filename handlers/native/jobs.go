package native

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/service/jobs"
	"github.com/weir/weir/internal/support/auth"
)

const maxWorkerBytes = 200

// serveOnJob is serve for a route on a job, whose table the caller must have the role for.
func (a *API) serveOnJob(w http.ResponseWriter, r *http.Request, needed auth.Roles, route func(*web.Call, *table.Table) error) {
	a.serve(w, r, needed, func(c *web.Call) error {
		t, err := a.Jobs.TableOf(c.Ctx, c.Parameter("id"))
		if err != nil {
			return err
		}
		if c.Access.Check(needed, t.Name) != nil {
			return fault.Errorf(fault.Forbidden, "this token lacks the role for the job's table")
		}
		return route(c, t)
	})
}

// serveJob is serveOnJob for a route that answers with the job.
func (a *API) serveJob(w http.ResponseWriter, r *http.Request, needed auth.Roles, route func(*web.Call) (*table.Table, *compaction.Job, error)) {
	a.serveOnJob(w, r, needed, func(c *web.Call, _ *table.Table) error {
		t, job, err := route(c)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, viewJob(t, job))
	})
}

// LeaseJobs implements GET /jobs.
func (a *API) LeaseJobs(w http.ResponseWriter, r *http.Request, params api.LeaseJobsParams) {
	a.serve(w, r, auth.Compactor, func(c *web.Call) error {
		w.Header().Set("Cache-Control", "no-store")
		poll, err := a.poll(c, params)
		if err != nil {
			return err
		}
		deadline, err := c.Deadline(or(params.Wait, defaultWaitSeconds))
		if err != nil {
			return err
		}
		grants, err := a.Jobs.Lease(c.Ctx, poll, deadline)
		if err != nil {
			return err
		}
		if err := sendLeases(c, grants); err != nil {
			a.Jobs.Release(c.Ctx, grants)
			return web.UnlessGone(err)
		}
		return nil
	})
}

// sendLeases writes and flushes the reply. An error means that the poller cannot have received it.
func sendLeases(c *web.Call, grants []jobs.Grant) error {
	var leases api.JobPage
	for _, grant := range grants {
		for _, job := range grant.Jobs {
			leases.Jobs = append(leases.Jobs, viewLease(grant.Table, job))
		}
	}
	if err := send(c, http.StatusOK, "application/json", leases); err != nil {
		return err
	}
	if http.NewResponseController(c.Writer).Flush() != nil {
		return web.ErrClientGone
	}
	return nil
}

// poll checks the parameters of a request for jobs, and fills in their defaults.
func (a *API) poll(c *web.Call, params api.LeaseJobsParams) (jobs.Poll, error) {
	poll := jobs.Poll{Worker: or(params.Worker, ""), Group: cmp.Or(or(params.Group, ""), table.DefaultGroup), Max: int64(or(params.Max, 1))}
	poll.Abilities = table.Abilities{FieldIDs: or(params.FieldIDs, false), Vectors: or(params.DeletionVectors, false)}
	poll.May = func(name string) bool { return c.Access.On(name)&auth.Compactor != 0 }
	if poll.Max < 1 || poll.Max > jobs.MaxLeased {
		return poll, fault.Invalidf("max must be from 1 to %d", jobs.MaxLeased)
	}
	if err := ident.CheckText("worker", poll.Worker, maxWorkerBytes); err != nil {
		return poll, err
	}
	if err := ident.CheckName("group", poll.Group); err != nil {
		return poll, err
	}
	name := or(params.Table, "")
	if name != "" {
		if err := c.Access.Check(auth.Compactor, name); err != nil {
			return poll, err
		}
		t, err := a.Read.KnownTable(c.Ctx, name)
		if err != nil {
			return poll, err
		}
		poll.TableID = t.ID
	}
	return poll, nil
}

// GetJob implements GET /jobs/{id}.
func (a *API) GetJob(w http.ResponseWriter, r *http.Request, id api.JobID) {
	a.serveJob(w, r, auth.Reader, func(c *web.Call) (*table.Table, *compaction.Job, error) { return a.Jobs.Get(c.Ctx, id) })
}

// CancelJob implements POST /jobs/{id}/cancel.
func (a *API) CancelJob(w http.ResponseWriter, r *http.Request, id api.JobID) {
	a.serveJob(w, r, auth.Admin, func(c *web.Call) (*table.Table, *compaction.Job, error) { return a.Jobs.Cancel(c.Ctx, id) })
}

// RetryJob implements POST /jobs/{id}/retry.
func (a *API) RetryJob(w http.ResponseWriter, r *http.Request, id api.JobID) {
	a.serveJob(w, r, auth.Admin, func(c *web.Call) (*table.Table, *compaction.Job, error) { return a.Jobs.Retry(c.Ctx, id) })
}

// FailJob implements POST /jobs/{id}/fail.
func (a *API) FailJob(w http.ResponseWriter, r *http.Request, id api.JobID) {
	a.serveJob(w, r, auth.Compactor, func(c *web.Call) (*table.Table, *compaction.Job, error) {
		var failure api.Failure
		if err := decode(c, &failure); err != nil {
			return nil, nil, err
		}
		return a.Jobs.Fail(c.Ctx, id, jobs.Failure(failure))
	})
}

// HeartbeatJob implements POST /jobs/{id}/heartbeat.
func (a *API) HeartbeatJob(w http.ResponseWriter, r *http.Request, id api.JobID) {
	a.serveOnJob(w, r, auth.Compactor, func(c *web.Call, _ *table.Table) error {
		var beat api.Heartbeat
		if err := decode(c, &beat); err != nil {
			return err
		}
		end, err := a.Jobs.Heartbeat(c.Ctx, compaction.JobRef{ID: id, Token: beat.Token}, beat.RowsDone)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, api.Lease{ExpiresAt: end})
	})
}

// CompleteJob implements POST /jobs/{id}/complete.
func (a *API) CompleteJob(w http.ResponseWriter, r *http.Request, id api.JobID, params api.CompleteJobParams) {
	a.serveOnJob(w, r, auth.Compactor, func(c *web.Call, t *table.Table) error {
		var result struct {
			Token   string          `json:"token"`
			Outputs []datafile.File `json:"outputs"`
		}
		if err := decode(c, &result); err != nil {
			return err
		}
		change := txlog.Change{Add: result.Outputs, Job: &compaction.JobRef{ID: id, Token: result.Token}}
		return a.commitOne(c, t, txlog.Draft{Change: change}, params.Wait)
	})
}

// ListJobs implements GET /tables/{table}/jobs.
func (a *API) ListJobs(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListJobsParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *web.Call, t *table.Table) error {
		state := compaction.JobState(or(params.State, ""))
		if state != "" && !slices.Contains(compaction.JobStates, state) {
			return fault.Invalidf("state must be one of %v", compaction.JobStates)
		}
		return list[*compaction.Job, api.JobPage]{
			id:   t.ID + " jobs",
			read: func(r page.Range) (page.Of[*compaction.Job], error) { return a.Jobs.List(c.Ctx, t, state, r) },
			name: func(job *compaction.Job) string { return job.ID },
			show: func(items []*compaction.Job, next *string) api.JobPage {
				return api.JobPage{Jobs: viewJobs(t, items), NextCursor: next}
			},
		}.serve(c, params.Limit, params.Cursor)
	})
}

// Compact implements POST /tables/{table}/compactions.
func (a *API) Compact(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *web.Call, t *table.Table) error {
		var request api.Compaction
		if err := decodeOptional(c, &request); err != nil {
			return err
		}
		t, err := a.Read.Written(c.Ctx, t)
		if err != nil {
			return err
		}
		compact := a.Jobs.Compact
		if request.Rewrite {
			compact = a.Jobs.Rewrite
		}
		shown, planned, err := compact(c.Ctx, t, datafile.Partition(or(request.Partition, nil)))
		if err != nil {
			return err
		}
		return reply(c, http.StatusAccepted, api.JobPage{Jobs: viewJobs(t, shown), Planned: &planned})
	})
}
