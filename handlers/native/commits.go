package native

import (
	"net/http"

	"github.com/weir/weir/api"
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/support/auth"
)

// Commit implements POST /tables/{table}/commits.
func (a *API) Commit(w http.ResponseWriter, r *http.Request, name api.TableName, params api.CommitParams) {
	a.serve(w, r, auth.Appender, func(c *web.Call) error {
		t, err := a.Read.KnownTable(c.Ctx, name)
		if err != nil {
			return err
		}
		draft, err := decodeDraft(c)
		if err != nil {
			return err
		}
		if draft.Job != nil {
			return fault.Invalidf("job is not a field of this route: send a result to /jobs/{id}/complete or /commits")
		}
		if err := c.Access.Check(auth.For(&draft.Change), name); err != nil {
			return err
		}
		if draft.ID, err = commitID(draft.ID, params.IdempotencyKey); err != nil {
			return err
		}
		return a.commitOne(c, t, draft, params.Wait)
	})
}

func (a *API) commitOne(c *web.Call, t *table.Table, draft txlog.Draft, wait *api.Wait) error {
	deadline, err := c.CommitDeadline(or(wait, defaultWaitSeconds))
	if err != nil {
		return err
	}
	draft.Author = c.Access.Author(t.Name)
	receipts := a.Commits.Commit(c.Ctx, t, []txlog.Draft{draft}, false, deadline)
	return replyReceipt(c, receipts[0])
}

// replyReceipt answers a request that carried one commit.
func replyReceipt(c *web.Call, receipt txlog.Receipt) error {
	switch {
	case receipt.Failed():
		return receipt.Error
	case receipt.Status == txlog.Accepted:
		c.Writer.Header().Set("Location", "/tables/"+receipt.Table+"/commits/"+receipt.ID+"?digest="+receipt.Digest)
		return reply(c, http.StatusAccepted, viewReceipt(receipt))
	}
	return reply(c, http.StatusOK, viewReceipt(receipt))
}

// GetCommit implements GET /tables/{table}/commits/{id}.
func (a *API) GetCommit(w http.ResponseWriter, r *http.Request, name api.TableName, id string, params api.GetCommitParams) {
	a.serve(w, r, auth.Known, func(c *web.Call) error {
		t, err := a.Read.KnownTable(c.Ctx, name)
		if err != nil {
			return err
		}
		if err := ident.CheckID("id", id); err != nil {
			return err
		}
		deadline, err := c.Deadline(or(params.Wait, defaultWaitSeconds))
		if err != nil {
			return err
		}
		receipt, err := a.Commits.Await(c.Ctx, t, id, or(params.Digest, ""), c.Access.OnlyOwn(t.Name), deadline)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, viewReceipt(receipt))
	})
}

// CommitTransaction implements POST /tables/{table}/transactions.
func (a *API) CommitTransaction(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *web.Call, t *table.Table) error {
		var request struct {
			ID      string       `json:"id"`
			Object  string       `json:"object"`
			Commits batch.Drafts `json:"commits"`
		}
		err := decodeList(c, &request, &request.Commits)
		if err != nil {
			return err
		}
		var result transact.Result
		switch {
		case (request.Object == "") == (len(request.Commits) == 0):
			err = fault.Invalidf("give either object or commits")
		case request.Object != "":
			result, err = a.Transactions.TransactObject(c.Ctx, t, request.ID, request.Object)
		default:
			result, err = a.Transactions.Transact(c.Ctx, t, request.ID, request.Commits)
		}
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, api.TransactionResult{ID: result.ID, Version: result.Version, Results: views(result.Results, viewReceipt)})
	})
}
