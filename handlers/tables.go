package handlers

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/plan"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/support/auth"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/postgres"
)

// depthTimeout keeps a table readable while Redis hangs.
const depthTimeout = time.Second

type tableView struct {
	Name              string `json:"name"`
	Location          string `json:"location"`
	TransactionPrefix string `json:"transactionPrefix"`
	// Schema hides that of Settings, so as to show null for none.
	Schema *table.Schema `json:"schema"`
	table.Settings
	Version             int64     `json:"version"`
	Commits             int64     `json:"commits"`
	Files               int64     `json:"files"`
	Rows                int64     `json:"rows"`
	Bytes               int64     `json:"bytes"`
	Queued              int64     `json:"queued"`
	OldestQueuedSeconds float64   `json:"oldestQueuedSeconds"`
	Backlog             int64     `json:"backlog"`
	Admission           plan.Gate `json:"admission"`
	ParkedJobs          int64     `json:"parkedJobs"`
	PublishedVersion    int64     `json:"publishedVersion"`
	LastError           string    `json:"lastError"`
}

func viewTable(s metrics.TableStatus) tableView {
	view := tableView{
		Name: s.Name, Location: s.Location.String(), TransactionPrefix: s.TransactionPrefix(), Settings: s.Settings,
		Version: s.Version, Commits: s.Commits, Files: s.Files, Rows: s.Rows, Bytes: s.Bytes,
		Queued: s.Queued, OldestQueuedSeconds: s.OldestQueued.Seconds(), Backlog: s.Backlog, Admission: s.Gate,
		ParkedJobs: s.ParkedJobs, PublishedVersion: s.PublishedVersion, LastError: catalog.LastError(s.Table),
	}
	if s.Schema != nil {
		view.Schema = &s.Schema
	}
	return view
}

// replyTable answers with a table. An outage that makes the answer stale shows as its last error.
func (c *call) replyTable(status int, t *table.Table, outage error) error {
	ctx, cancel := context.WithTimeout(c.ctx, depthTimeout)
	defer cancel()
	current, err := c.api.Commits.Status(ctx, t)
	view := viewTable(current)
	for _, err := range []error{outage, err} {
		if err != nil {
			view.LastError = strings.TrimSuffix(table.AsError(err).Detail+", so this is as last seen; "+view.LastError, "; ")
		}
	}
	return reply(c, status, view)
}

// ListTables implements GET /tables.
func (a *API) ListTables(w http.ResponseWriter, r *http.Request, params api.ListTablesParams) {
	a.serve(w, r, auth.Reader, func(c *call) error {
		return serveList(c, "tables", "", params.Limit, params.Cursor,
			func(r postgres.Range) (postgres.Page[*table.Table], error) { return a.Catalog.DB.Tables(c.ctx, r) },
			func(t *table.Table) string { return t.Name },
			func(t *table.Table) tableView { return viewTable(a.Commits.LastStatus(t)) })
	})
}

// CreateTable implements PUT /tables/{table}.
func (a *API) CreateTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serve(w, r, auth.Admin, func(c *call) error {
		body, err := c.body()
		if err != nil {
			return err
		}
		t, created, err := a.Catalog.Create(c.ctx, name, body)
		if err != nil {
			return err
		} else if created {
			return c.replyTable(http.StatusCreated, t, nil)
		}
		return c.replyTable(http.StatusOK, t, nil)
	})
}

// GetTable implements GET /tables/{table}.
func (a *API) GetTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serve(w, r, auth.Reader, func(c *call) error {
		t, err := c.freshTable(name)
		if table.Is(err, table.Unavailable) {
			t = a.Catalog.Cached(name)
		}
		if t == nil {
			return err
		}
		return c.replyTable(http.StatusOK, t, err)
	})
}

// UpdateTable implements PATCH /tables/{table}.
func (a *API) UpdateTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *call, t *table.Table) error {
		body, err := c.body()
		if err == nil {
			t, err = a.Catalog.Patch(c.ctx, t.ID, body)
		}
		if err != nil {
			return err
		}
		return c.replyTable(http.StatusOK, t, nil)
	})
}

// DeleteTable implements DELETE /tables/{table}.
func (a *API) DeleteTable(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *call, t *table.Table) error {
		return c.noContent(a.Catalog.Delete(c.ctx, t.ID))
	})
}

// CreateUploads implements POST /tables/{table}/uploads.
func (a *API) CreateUploads(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Writer, name, func(c *call, t *table.Table) error {
		var request api.UploadRequest
		if err := decode(c, &request); err != nil {
			return err
		}
		uploads, err := a.Catalog.Uploads(c.ctx, t, request.Paths, a.options.UploadLife)
		if err != nil {
			return err
		}
		c.w.Header().Set("Cache-Control", "no-store")
		return reply(c, http.StatusOK, map[string][]catalog.Upload{"uploads": uploads})
	})
}
