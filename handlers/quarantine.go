package handlers

import (
	"net/http"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/auth"
	"github.com/weir/weir/storage/postgres"
)

type quarantinedView struct {
	table.Input
	Partition table.Partition `json:"partition"`
	Reason    string          `json:"reason"`
}

func viewQuarantined(file *table.Live) quarantinedView {
	return quarantinedView{file.Input, file.Partition.Values(), file.Quarantine}
}

// ListQuarantine implements GET /tables/{table}/quarantine.
func (a *API) ListQuarantine(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListQuarantineParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *call, t *table.Table) error {
		return serveList(c, "files", t.ID+" quarantined", params.Limit, params.Cursor,
			func(r postgres.Range) (postgres.Page[*table.Live], error) {
				return a.Catalog.DB.Quarantined(c.ctx, t.ID, r)
			},
			livePath, viewQuarantined)
	})
}

// ReleaseQuarantine implements DELETE /tables/{table}/quarantine.
func (a *API) ReleaseQuarantine(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *call, t *table.Table) error {
		released, err := a.Jobs.ReleaseQuarantine(c.ctx, t.ID)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, map[string][]quarantinedView{"files": views(released, viewQuarantined)})
	})
}
