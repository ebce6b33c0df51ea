package native

import (
	"net/http"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/throttle"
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
		return a.undo(c, t, undo.Request{Undo: asked, ID: given.ID, DryRun: given.DryRun, IfVersion: given.IfVersion})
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
	summary := result.Summary
	if summary != nil {
		receipt.Commits, receipt.Writers = summary.Commits, summary.Writers
		receipt.RowsRemoved, receipt.RowsRestored = &summary.RowsRemoved, &summary.RowsRestored
	}
	return reply(c, http.StatusOK, receipt)
}

func (a *API) listDeleted(c *web.Call, params api.ListTablesParams) error {
	view := func(kept table.Kept) api.Table {
		shown := viewTable(throttle.Status{Table: kept.Table})
		shown.KeptUntil = &kept.Until
		return shown
	}
	return list[table.Kept, api.TablePage]{
		id:   " deleted tables",
		read: func(r page.Range) (page.Of[table.Kept], error) { return a.Read.KeptTables(c.Ctx, r, c.Access.Sees) },
		name: func(kept table.Kept) string { return kept.Name },
		show: func(items []table.Kept, next *string) api.TablePage {
			return api.TablePage{Tables: views(items, view), NextCursor: next}
		},
	}.serve(c, params.Limit, params.Cursor)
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
