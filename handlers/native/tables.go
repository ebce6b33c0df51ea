package native

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/service/keys"
	"github.com/weir/weir/internal/service/tables"
	"github.com/weir/weir/internal/service/uploads"
	"github.com/weir/weir/internal/support/auth"
)

// depthTimeout keeps a table readable while Redis hangs.
const depthTimeout = time.Second

// replyTable answers with a table. An outage that makes the answer stale shows as its last error.
func (a *API) replyTable(c *web.Call, status int, t *table.Table, postgresErr error) error {
	ctx, cancel := context.WithTimeout(c.Ctx, depthTimeout)
	defer cancel()
	redisErr := a.Gauges.Measure(ctx, t.ID)
	if postgresErr == nil {
		_, postgresErr = a.Read.CountQuarantined(c.Ctx)
	}
	view := a.viewTable(t)
	for _, err := range []error{postgresErr, redisErr} {
		if err != nil {
			view.LastError = strings.TrimSuffix(fault.From(err).Detail+", so this is as last seen; "+view.LastError, "; ")
		}
	}
	return reply(c, status, view)
}

func (a *API) viewTable(t *table.Table) api.Table {
	status := a.Gauges.Status(t)
	status.Quarantined = a.Read.LastQuarantined(t.ID)
	return viewTable(status)
}

// ListTables implements GET /tables.
func (a *API) ListTables(w http.ResponseWriter, r *http.Request, params api.ListTablesParams) {
	a.serve(w, r, auth.Reader, func(c *web.Call) error {
		if or(params.Deleted, false) {
			return a.listDeleted(c, params)
		}
		return list[*table.Table, api.TablePage]{
			id:   " tables",
			read: func(r page.Range) (page.Of[*table.Table], error) { return a.Read.Tables(c.Ctx, r, c.Access.Sees) },
			name: func(t *table.Table) string { return t.Name },
			show: func(items []*table.Table, next *string) api.TablePage {
				return api.TablePage{Tables: views(items, a.viewTable), NextCursor: next}
			},
		}.serve(c, params.Limit, params.Cursor)
	})
}

// CreateTable implements PUT /tables/{table}.
func (a *API) CreateTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serve(w, r, auth.Admin, func(c *web.Call) error {
		patch, err := decodePatch(c)
		if err != nil {
			return err
		}
		t, created, err := a.Tables.Create(c.Ctx, name, func(d *table.Definition) error {
			err := patch(d)
			if err == nil && d.Location != "" {
				return c.Access.CheckLocation()
			}
			return err
		})
		if err != nil {
			return err
		}
		return a.replyTable(c, createdOrOK(created), t, nil)
	})
}

// GetTable implements GET /tables/{table}.
func (a *API) GetTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serve(w, r, auth.Reader, func(c *web.Call) error {
		t, err := a.Read.Table(c.Ctx, name)
		if fault.Is(err, fault.Unavailable) {
			t = a.Read.LastSeen(name)
		}
		if t == nil {
			return err
		}
		return a.replyTable(c, http.StatusOK, t, err)
	})
}

// UpdateTable implements PATCH /tables/{table}.
func (a *API) UpdateTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *web.Call, t *table.Table) error {
		patch, err := decodePatch(c)
		if err != nil {
			return err
		}
		altered, err := a.Tables.Alter(c.Ctx, t.ID, tables.Alteration{By: c.Access.Name, Patch: patch})
		if err != nil {
			return err
		}
		return a.replyTable(c, http.StatusOK, altered, nil)
	})
}

// AlterTable implements POST /tables/{table}/alter.
func (a *API) AlterTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *web.Call, t *table.Table) error {
		var request struct {
			ID      string       `json:"id"`
			Changes []table.Edit `json:"changes"`
			DryRun  bool         `json:"dryRun"`
		}
		if err := decode(c, &request); err != nil {
			return err
		}
		alteration := tables.Alteration{By: c.Access.Name, DryRun: request.DryRun, Patch: func(d *table.Definition) error { return d.Edit(request.Changes) }}
		if request.ID != "" {
			encoded, err := json.Marshal(request.Changes)
			if err := cmp.Or(ident.CheckID("id", request.ID), err); err != nil {
				return err
			}
			alteration.ID, alteration.Digest = request.ID, ident.Digest(encoded)
		}
		altered, err := a.Tables.Alter(c.Ctx, t.ID, alteration)
		if err != nil {
			return err
		}
		return a.replyTable(c, http.StatusOK, altered, nil)
	})
}

// DeleteTable implements DELETE /tables/{table}.
func (a *API) DeleteTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *web.Call, t *table.Table) error {
		purge, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("purge"), "false"))
		if err != nil {
			return fault.Invalidf("purge must be true or false")
		}
		return c.NoContent(a.Tables.Delete(c.Ctx, t, c.Access.Name, purge))
	})
}

// CreateUploads implements POST /tables/{table}/uploads.
func (a *API) CreateUploads(w http.ResponseWriter, r *http.Request, name api.TableName) {
	view := func(u uploads.Upload) api.Upload {
		return api.Upload{Path: u.Path, URL: u.URL, Headers: u.Headers, ExpiresAt: u.ExpiresAt}
	}
	a.serveTable(w, r, auth.Appender, name, func(c *web.Call, t *table.Table) error {
		var request api.UploadRequest
		if err := decode(c, &request); err != nil {
			return err
		}
		signed, err := a.Uploads.Presign(c.Ctx, t, request.Paths)
		if err != nil {
			return err
		}
		w.Header().Set("Cache-Control", "no-store")
		return reply(c, http.StatusOK, api.UploadList{Uploads: views(signed, view)})
	})
}

// CreateCredentials implements POST /tables/{table}/credentials.
func (a *API) CreateCredentials(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Reader, name, func(c *web.Call, t *table.Table) error {
		k, err := a.Keys.For(c.Ctx, t, c.Access)
		if err != nil {
			return err
		}
		w.Header().Set("Cache-Control", "no-store")
		return reply(c, http.StatusOK, api.Credentials{
			AccessKeyID: k.AccessKeyID, SecretAccessKey: k.SecretAccessKey, SessionToken: k.SessionToken,
			ExpiresAt: k.ExpiresAt, Endpoint: k.Endpoint, Region: k.Region, Prefix: keys.Prefix(t, c.Access),
		})
	})
}
