package native

import (
	"net/http"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/auth"
)

// ListQuarantine implements GET /tables/{table}/quarantine.
func (a *API) ListQuarantine(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListQuarantineParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *web.Call, t *table.Table) error {
		return list[*datafile.Live, api.QuarantinePage]{
			id:   t.ID + " quarantined files",
			read: func(r page.Range) (page.Of[*datafile.Live], error) { return a.Read.Quarantined(c.Ctx, t, r) },
			name: livePath,
			show: func(items []*datafile.Live, next *string) api.QuarantinePage {
				return api.QuarantinePage{Files: views(items, viewQuarantined), NextCursor: next}
			},
		}.serve(c, params.Limit, params.Cursor)
	})
}

// ReleaseQuarantine implements DELETE /tables/{table}/quarantine.
func (a *API) ReleaseQuarantine(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ReleaseQuarantineParams) {
	a.serveTable(w, r, auth.Admin, name, func(c *web.Call, t *table.Table) error {
		released, err := a.Jobs.ReleaseQuarantine(c.Ctx, t.ID, func(file *datafile.Live) (bool, error) {
			isNamed := or(params.Path, file.Path) == file.Path
			if !isNamed || !or(params.Check, false) {
				return isNamed, nil
			}
			return a.Checker.IsSound(c.Ctx, t, file.File)
		})
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, api.QuarantinePage{Files: views(released, viewQuarantined)})
	})
}
