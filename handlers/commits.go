package handlers

import (
	"net/http"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/batching"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/auth"
)

// Commit implements POST /tables/{table}/commits.
func (a *API) Commit(w http.ResponseWriter, r *http.Request, name api.TableName, params api.CommitParams) {
	a.serve(w, r, auth.Writer, func(c *call) error {
		t, err := c.knownTable(name)
		if err != nil {
			return err
		}
		var draft table.Draft
		if err := decode(c, &draft); err != nil {
			return err
		}
		if draft.Fault = draft.CheckSent(); draft.Job != nil {
			return table.Invalidf("job is not a field of this route: send a result to /jobs/{id}/complete or /commits")
		}
		if key := strings.Trim(or(params.IdempotencyKey, ""), `"`); draft.ID == "" {
			draft.ID = key
		} else if key != "" && key != draft.ID {
			return table.Invalidf("id and Idempotency-Key differ")
		}
		return c.commitOne(t, draft, params.Wait)
	})
}

func (c *call) commitOne(t *table.Table, draft table.Draft, wait *api.Wait) error {
	patience, err := c.commitPatience(wait)
	if err != nil {
		return err
	}
	return c.replyReceipt(c.api.Commits.Commit(c.ctx, t, []table.Draft{draft}, false, patience)[0])
}

// replyReceipt answers a request that carried one commit.
func (c *call) replyReceipt(receipt table.Receipt) error {
	switch {
	case receipt.Failed():
		return receipt.Error
	case receipt.Status == table.Accepted:
		c.w.Header().Set("Location", "/tables/"+receipt.Table+"/commits/"+receipt.ID+"?digest="+receipt.Digest)
		return reply(c, http.StatusAccepted, receipt)
	}
	return reply(c, http.StatusOK, receipt)
}

// GetCommit implements GET /tables/{table}/commits/{id}.
func (a *API) GetCommit(w http.ResponseWriter, r *http.Request, name api.TableName, id string, params api.GetCommitParams) {
	a.serve(w, r, auth.Reader, func(c *call) error {
		t, err := c.knownTable(name)
		if err != nil {
			return err
		}
		if err := table.CheckID("id", id); err != nil {
			return err
		}
		patience, err := c.patience(params.Wait)
		if err != nil {
			return err
		}
		receipt, err := a.Commits.Await(c.ctx, t, id, or(params.Digest, ""), patience)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, receipt)
	})
}

// CommitTransaction implements POST /tables/{table}/transactions.
func (a *API) CommitTransaction(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *call, t *table.Table) error {
		var request struct {
			ID      string       `json:"id"`
			Object  string       `json:"object"`
			Commits table.Drafts `json:"commits"`
		}
		err := decodeList(c, &request, &request.Commits)
		var result batching.Result
		switch {
		case err != nil:
		case (request.Object == "") == (len(request.Commits) == 0):
			err = table.Invalidf("give either object or commits")
		case request.Object != "":
			result, err = a.Commits.TransactObject(c.ctx, t, request.ID, request.Object)
		default:
			result, err = a.Commits.Transact(c.ctx, t, request.ID, request.Commits)
		}
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, result)
	})
}
