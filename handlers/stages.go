package handlers

import (
	"cmp"
	"net/http"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/stages"
	"github.com/weir/weir/internal/support/auth"
	"github.com/weir/weir/storage/postgres"
)

type stageView struct {
	Name         string            `json:"name"`
	Table        string            `json:"table"`
	State        table.StageState  `json:"state"`
	BaseVersion  int64             `json:"baseVersion"`
	Partitions   []table.Partition `json:"partitions,omitzero"`
	PublishID    string            `json:"publishId"`
	TTLSeconds   table.Seconds     `json:"ttlSeconds"`
	CreatedAt    time.Time         `json:"createdAt"`
	ExpiresAt    time.Time         `json:"expiresAt"`
	Folds        int64             `json:"folds"`
	SealedLayers int64             `json:"sealedLayers"`
}

func viewStage(t *table.Table, s *table.Stage) stageView {
	view := stageView{
		Name: s.Name, Table: t.Name, State: s.State, BaseVersion: s.Base, PublishID: s.PublishID(), TTLSeconds: s.TTL,
		CreatedAt: s.CreatedAt, ExpiresAt: s.ExpiresAt, Folds: s.Folds, SealedLayers: s.SealedLayers(),
	}
	if s.Partitions != nil {
		view.Partitions = views(s.Partitions, table.PartitionKey.Values)
	}
	return view
}

// readStage is serve for a route that reads a stage.
func (a *API) readStage(w http.ResponseWriter, r *http.Request, tableName, name string, route func(*call, *table.Table, *table.Stage) error) {
	a.serveTable(w, r, auth.Reader, tableName, func(c *call, t *table.Table) error {
		stage, err := a.Stages.Get(c.ctx, t, name)
		if err != nil {
			return err
		}
		return route(c, t, stage)
	})
}

// ListStages implements GET /tables/{table}/stages.
func (a *API) ListStages(w http.ResponseWriter, r *http.Request, tableName api.TableName, params api.ListStagesParams) {
	a.serveTable(w, r, auth.Reader, tableName, func(c *call, t *table.Table) error {
		return serveList(c, "stages", t.ID, params.Limit, params.Cursor,
			func(r postgres.Range) (postgres.Page[*table.Stage], error) {
				return a.Catalog.DB.Stages(c.ctx, t.ID, r)
			},
			func(s *table.Stage) string { return s.Name },
			func(s *table.Stage) stageView { return viewStage(t, s) })
	})
}

// OpenStage implements PUT /tables/{table}/stages/{stage}.
func (a *API) OpenStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName) {
	a.serveTable(w, r, auth.Writer, tableName, func(c *call, t *table.Table) error {
		var settings stages.Settings
		if err := decodeOptional(c, &settings); err != nil {
			return err
		}
		stage, created, err := a.Stages.Open(c.ctx, t, name, settings)
		if err != nil {
			return err
		} else if created {
			return reply(c, http.StatusCreated, viewStage(t, stage))
		}
		return reply(c, http.StatusOK, viewStage(t, stage))
	})
}

// GetStage implements GET /tables/{table}/stages/{stage}.
func (a *API) GetStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName) {
	a.readStage(w, r, tableName, name, func(c *call, t *table.Table, stage *table.Stage) error {
		return reply(c, http.StatusOK, viewStage(t, stage))
	})
}

// DropStage implements DELETE /tables/{table}/stages/{stage}.
func (a *API) DropStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName) {
	a.serveTable(w, r, auth.Writer, tableName, func(c *call, t *table.Table) error { return c.noContent(a.Stages.Drop(c.ctx, t, name)) })
}

// ChangeStage implements POST /tables/{table}/stages/{stage}/changes.
func (a *API) ChangeStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName) {
	a.serveTable(w, r, auth.Writer, tableName, func(c *call, t *table.Table) error {
		var draft table.Draft
		if err := decode(c, &draft); err != nil {
			return err
		}
		draft.Fault = draft.CheckSent()
		stage, err := a.Stages.Change(c.ctx, t, name, draft)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, viewStage(t, stage))
	})
}

// ListStageFiles implements GET /tables/{table}/stages/{stage}/files.
func (a *API) ListStageFiles(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName, params api.ListStageFilesParams) {
	a.readStage(w, r, tableName, name, func(c *call, t *table.Table, stage *table.Stage) error {
		prefix := or(params.Prefix, "")
		at, err := parseCursor(stage.ID+" files", params.Limit, params.Cursor)
		if err = cmp.Or(err, table.CheckText("prefix", prefix, table.MaxKeyBytes)); err != nil {
			return err
		}
		page, err := a.Stages.Files(c.ctx, t, stage, prefix, at.asRange())
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, filePage{stage.Base, views(page.Items, (*table.Live).File), endOf(page, at, livePath)})
	})
}

// DiffStage implements GET /tables/{table}/stages/{stage}/diff.
func (a *API) DiffStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName, params api.DiffStageParams) {
	a.readStage(w, r, tableName, name, func(c *call, _ *table.Table, stage *table.Stage) error {
		return serveList(c, "changes", stage.ID, params.Limit, params.Cursor,
			func(r postgres.Range) (postgres.Page[*table.Staged], error) {
				return a.Catalog.DB.Diff(c.ctx, stage, r)
			},
			func(s *table.Staged) string { return s.Path },
			func(s *table.Staged) api.Difference { return api.Difference{Type: string(s.Kind), Path: s.Path} })
	})
}

// PublishStage implements POST /tables/{table}/stages/{stage}/publish.
func (a *API) PublishStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName) {
	a.serveTable(w, r, auth.Writer, tableName, func(c *call, t *table.Table) error {
		receipt, err := a.Stages.Publish(c.ctx, t, name)
		if err != nil {
			return err
		}
		return c.replyReceipt(receipt)
	})
}
