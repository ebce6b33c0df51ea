package native

import (
	"net/http"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/service/undo"
	"github.com/weir/weir/internal/support/auth"
)

// RestoreTable implements POST /tables/{table}/restore.
func (a *API) RestoreTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *web.Call, t *table.Table) error {
		var given api.Restore
		if err := decode(c, &given); err != nil {
			return err
		}
		asked := txlog.Undo{Restore: &txlog.Restore{Version: given.Version, At: given.At}}
		return a.undo(c, t, undo.Request{Undo: asked, ID: given.ID, DryRun: given.DryRun})
	})
}

// RevertCommits implements POST /tables/{table}/revert.
func (a *API) RevertCommits(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *web.Call, t *table.Table) error {
		var given api.Revert
		if err := decode(c, &given); err != nil {
			return err
		}
		selector := txlog.Selector{
			FromVersion: given.FromVersion, ToVersion: given.ToVersion, FromTime: given.FromTime, ToTime: given.ToTime,
			IDPrefix: given.IDPrefix, By: given.By,
		}
		return a.undo(c, t, undo.Request{Undo: txlog.Undo{Revert: &selector}, ID: given.ID, DryRun: given.DryRun})
	})
}

func (a *API) undo(c *web.Call, t *table.Table, request undo.Request) error {
	request.By = c.Access.Name
	result, err := a.Undo.Undo(c.Ctx, t, request)
	if err != nil {
		return err
	}
	receipt := viewReceipt(result.Receipt)
	receipt.Added = &result.Added
	receipt.Removed, receipt.Changed = &result.Removed, result.Changed
	return reply(c, http.StatusOK, receipt)
}

// UndeleteTable implements POST /tables/{table}/undelete.
func (a *API) UndeleteTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serve(w, r, auth.Admin, func(c *web.Call) error {
		t, err := a.Tables.Undelete(c.Ctx, name)
		if err != nil {
			return err
		}
		return a.replyTable(c, http.StatusOK, t, nil)
	})
}

// ReleaseTable implements POST /tables/{table}/release.
func (a *API) ReleaseTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serve(w, r, auth.Admin, func(c *web.Call) error {
		released, err := a.Tables.Release(c.Ctx, name)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, api.Release{Location: released.Location.String(), IcebergMetadata: released.Metadata})
	})
}
