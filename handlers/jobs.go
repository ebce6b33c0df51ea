package handlers

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/jobs"
	"github.com/weir/weir/internal/support/auth"
	"github.com/weir/weir/storage/postgres"
)

const maxWorkerBytes = 200

type jobView struct {
	ID           string          `json:"id"`
	Table        string          `json:"table"`
	Partition    table.Partition `json:"partition"`
	Kind         table.Kind      `json:"kind"`
	Group        string          `json:"group"`
	State        table.JobState  `json:"state"`
	Attempt      int64           `json:"attempt"`
	LeaseSeconds table.Seconds   `json:"leaseSeconds"`
	Location     string          `json:"location"`
	OutputPrefix string          `json:"outputPrefix"`
	Inputs       []table.Input   `json:"inputs"`
	CreatedAt    time.Time       `json:"createdAt"`
	RetryAt      time.Time       `json:"retryAt,omitzero"`
	RowsDone     int64           `json:"rowsDone,omitzero"`
	Attempts     []table.Attempt `json:"attempts"`
}

// leaseView is the only form of a job that shows its token.
type leaseView struct {
	jobView
	Token       string       `json:"token"`
	Schema      table.Schema `json:"schema,omitzero"`
	SortBy      []string     `json:"sortBy"`
	TargetBytes int64        `json:"targetBytes"`
}

func jobViewer(t *table.Table) func(*table.Job) jobView {
	return func(job *table.Job) jobView {
		return jobView{
			ID: job.ID, Table: t.Name, Partition: job.Partition.Values(), Kind: job.Kind, Group: job.Group, State: job.State,
			Attempt: job.Attempt, LeaseSeconds: cmp.Or(job.LeaseSeconds, t.Compaction.LeaseSeconds),
			Location: t.Location.String(), OutputPrefix: t.OutputPrefix(job), Inputs: job.Inputs,
			CreatedAt: job.CreatedAt, RetryAt: job.RetryAt, RowsDone: job.RowsDone, Attempts: job.Attempts,
		}
	}
}

func (c *call) replyJob(t *table.Table, job *table.Job, err error) error {
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, jobViewer(t)(job))
}

// LeaseJobs implements GET /jobs.
func (a *API) LeaseJobs(w http.ResponseWriter, r *http.Request, params api.LeaseJobsParams) {
	a.serve(w, r, auth.Compactor, func(c *call) error {
		w.Header().Set("Cache-Control", "no-store")
		poll, err := c.poll(params)
		if err != nil {
			return err
		}
		patience, err := c.patience(params.Wait)
		if err != nil {
			return err
		}
		grants, err := a.Jobs.Lease(c.ctx, poll, patience)
		if err != nil {
			return err
		}
		var leases []leaseView
		for _, grant := range grants {
			t := grant.Table
			for _, job := range grant.Jobs {
				leases = append(leases, leaseView{jobViewer(t)(job), job.Token, t.Schema, t.SortBy, t.Compaction.TargetBytes})
			}
		}
		body, err := json.Marshal(map[string][]leaseView{"jobs": leases})
		if err != nil || c.send(http.StatusOK, "application/json", body) != nil || http.NewResponseController(w).Flush() != nil {
			a.Jobs.Release(c.ctx, grants)
		}
		return err
	})
}

func (c *call) poll(params api.LeaseJobsParams) (jobs.Poll, error) {
	poll := jobs.Poll{Worker: or(params.Worker, ""), Group: cmp.Or(or(params.Group, ""), table.DefaultGroup), Max: int64(or(params.Max, 1))}
	if poll.Max < 1 || poll.Max > jobs.MaxLeased {
		return poll, table.Invalidf("max must be from 1 to %d", jobs.MaxLeased)
	}
	if err := cmp.Or(table.CheckText("worker", poll.Worker, maxWorkerBytes), table.CheckName("group", poll.Group)); err != nil {
		return poll, err
	}
	if name := or(params.Table, ""); name != "" {
		t, err := c.knownTable(name)
		if err != nil {
			return poll, err
		}
		poll.TableID = t.ID
	}
	return poll, nil
}

// GetJob implements GET /jobs/{id}.
func (a *API) GetJob(w http.ResponseWriter, r *http.Request, id api.JobID) {
	a.serve(w, r, auth.Reader, func(c *call) error { return c.replyJob(a.Jobs.Get(c.ctx, id)) })
}

// CancelJob implements POST /jobs/{id}/cancel.
func (a *API) CancelJob(w http.ResponseWriter, r *http.Request, id api.JobID) {
	a.serve(w, r, auth.Admin, func(c *call) error { return c.replyJob(a.Jobs.Cancel(c.ctx, id)) })
}

// RetryJob implements POST /jobs/{id}/retry.
func (a *API) RetryJob(w http.ResponseWriter, r *http.Request, id api.JobID) {
	a.serve(w, r, auth.Admin, func(c *call) error { return c.replyJob(a.Jobs.Retry(c.ctx, id)) })
}

// FailJob implements POST /jobs/{id}/fail.
func (a *API) FailJob(w http.ResponseWriter, r *http.Request, id api.JobID) {
	a.serve(w, r, auth.Compactor, func(c *call) error {
		var failure jobs.Failure
		if err := decode(c, &failure); err != nil {
			return err
		}
		return c.replyJob(a.Jobs.Fail(c.ctx, id, failure))
	})
}

// HeartbeatJob implements POST /jobs/{id}/heartbeat.
func (a *API) HeartbeatJob(w http.ResponseWriter, r *http.Request, id api.JobID) {
	a.serve(w, r, auth.Compactor, func(c *call) error {
		var beat api.Heartbeat
		if err := decode(c, &beat); err != nil {
			return err
		}
		end, err := a.Jobs.Heartbeat(c.ctx, table.JobRef{ID: id, Token: beat.Token}, beat.RowsDone)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, api.Lease{ExpiresAt: end})
	})
}

// CompleteJob implements POST /jobs/{id}/complete.
func (a *API) CompleteJob(w http.ResponseWriter, r *http.Request, id api.JobID, params api.CompleteJobParams) {
	a.serve(w, r, auth.Compactor, func(c *call) error {
		var result struct {
			Token   string       `json:"token"`
			Outputs []table.File `json:"outputs"`
		}
		if err := decode(c, &result); err != nil {
			return err
		}
		t, err := a.Jobs.TableOf(c.ctx, id)
		if err != nil {
			return err
		}
		change := table.Change{Add: result.Outputs, Job: &table.JobRef{ID: id, Token: result.Token}}
		return c.commitOne(t, table.Draft{Change: change}, params.Wait)
	})
}

// ListJobs implements GET /tables/{table}/jobs.
func (a *API) ListJobs(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListJobsParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *call, t *table.Table) error {
		state := table.JobState(or(params.State, ""))
		if state != "" && !slices.Contains(table.JobStates, state) {
			return table.Invalidf("state must be one of %v", table.JobStates)
		}
		return serveList(c, "jobs", t.ID, params.Limit, params.Cursor,
			func(r postgres.Range) (postgres.Page[*table.Job], error) {
				return a.Catalog.DB.Jobs(c.ctx, t.ID, state, r)
			},
			func(job *table.Job) string { return job.ID }, jobViewer(t))
	})
}

// Compact implements POST /tables/{table}/compactions.
func (a *API) Compact(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *call, t *table.Table) error {
		var request struct {
			Partition table.Partition `json:"partition"`
		}
		if err := decodeOptional(c, &request); err != nil {
			return err
		}
		planned, err := a.Jobs.Compact(c.ctx, t, request.Partition)
		if err != nil {
			return err
		}
		return reply(c, http.StatusAccepted, map[string][]jobView{"jobs": views(planned, jobViewer(t))})
	})
}
