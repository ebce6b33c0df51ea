package native

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/erasing"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/service/erasure"
	"github.com/weir/weir/internal/support/auth"
)

// StartErasure implements POST /tables/{table}/erasures.
func (a *API) StartErasure(w http.ResponseWriter, r *http.Request, name api.TableName) {
	a.serveTable(w, r, auth.Admin, name, func(c *web.Call, t *table.Table) error {
		var given struct {
			Where        map[string][]jsontext.Value `json:"where"`
			GraceSeconds *table.Seconds              `json:"graceSeconds"`
		}
		if err := decode(c, &given); err != nil {
			return err
		}
		e, err := a.Erasures.Start(c.Ctx, t, erasure.Request{Where: given.Where, Grace: given.GraceSeconds, By: c.Access.Name})
		if err != nil {
			return err
		}
		return reply(c, http.StatusAccepted, a.viewErasure(t, e))
	})
}

// GetErasure implements GET /tables/{table}/erasures/{id}.
func (a *API) GetErasure(w http.ResponseWriter, r *http.Request, name api.TableName, id string) {
	a.serveTable(w, r, auth.Reader, name, func(c *web.Call, t *table.Table) error {
		e, err := a.Erasures.Get(c.Ctx, t, id)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, a.viewErasure(t, e))
	})
}

// ListErasures implements GET /tables/{table}/erasures.
func (a *API) ListErasures(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListErasuresParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *web.Call, t *table.Table) error {
		return list[*erasing.Erasure, api.ErasurePage]{
			id:   t.ID + " erasures",
			read: func(r page.Range) (page.Of[*erasing.Erasure], error) { return a.Erasures.List(c.Ctx, t, r) },
			name: func(e *erasing.Erasure) string { return e.ID },
			show: func(items []*erasing.Erasure, next *string) api.ErasurePage {
				return api.ErasurePage{Erasures: views(items, func(e *erasing.Erasure) api.Erasure { return a.viewErasure(t, e) }), NextCursor: next}
			},
		}.serve(c, params.Limit, params.Cursor)
	})
}

func (a *API) viewErasure(t *table.Table, e *erasing.Erasure) api.Erasure {
	return api.Erasure{
		ID: e.ID, Table: t.Name, By: e.By, State: string(e.State), Detail: e.Detail, GraceSeconds: int64(e.Grace), Version: e.Version,
		Columns: views(e.Where, func(c erasing.Condition) string { return c.Column }),
		Rows:    e.Rows, Files: e.Files, DeletedObjects: e.Deleted, DeadLetters: e.DeadLetters, RemovedTags: e.RemovedTags, DroppedStages: e.DroppedStages,
		CreatedAt: e.CreatedAt, HiddenAt: optionalTime(e.HiddenAt), ErasedAt: optionalTime(e.ErasedAt),
		BoundsUntil: optionalTime(e.BoundsUntil(t.Retention, a.Erasures.Clock.Now())), BoundsGone: !e.BoundsGoneAt.IsZero(),
	}
}
