package native

import (
	"net/http"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/service/stages"
	"github.com/weir/weir/internal/support/auth"
)

// readStage is serve for a route that reads a stage.
func (a *API) readStage(w http.ResponseWriter, r *http.Request, tableName, name string, route func(*web.Call, *table.Table, *staging.Stage) error) {
	a.serveTable(w, r, auth.Reader, tableName, func(c *web.Call, t *table.Table) error {
		stage, err := a.Stages.Get(c.Ctx, t, name)
		if err != nil {
			return err
		}
		return route(c, t, stage)
	})
}

// ListStages implements GET /tables/{table}/stages.
func (a *API) ListStages(w http.ResponseWriter, r *http.Request, tableName api.TableName, params api.ListStagesParams) {
	a.serveTable(w, r, auth.Reader, tableName, func(c *web.Call, t *table.Table) error {
		view := func(s *staging.Stage) api.Stage { return viewStage(t, s) }
		return list[*staging.Stage, api.StagePage]{
			id:   t.ID + " stages",
			read: func(r page.Range) (page.Of[*staging.Stage], error) { return a.Stages.List(c.Ctx, t, r) },
			name: func(s *staging.Stage) string { return s.Name },
			show: func(items []*staging.Stage, next *string) api.StagePage {
				return api.StagePage{Stages: views(items, view), NextCursor: next}
			},
		}.serve(c, params.Limit, params.Cursor)
	})
}

// OpenStage implements PUT /tables/{table}/stages/{stage}.
func (a *API) OpenStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName) {
	a.serveTable(w, r, auth.Writer, tableName, func(c *web.Call, t *table.Table) error {
		var request api.StageSettings
		if err := decodeOptional(c, &request); err != nil {
			return err
		}
		settings := stages.Settings{TTLSeconds: (*table.Seconds)(request.TTLSeconds)}
		if request.Partitions != nil {
			settings.Partitions = views(*request.Partitions, func(p api.Partition) datafile.Partition { return datafile.Partition(p) })
		}
		stage, created, err := a.Stages.Open(c.Ctx, t, name, settings)
		if err != nil {
			return err
		}
		return reply(c, createdOrOK(created), viewStage(t, stage))
	})
}

// GetStage implements GET /tables/{table}/stages/{stage}.
func (a *API) GetStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName) {
	a.readStage(w, r, tableName, name, func(c *web.Call, t *table.Table, stage *staging.Stage) error {
		return reply(c, http.StatusOK, viewStage(t, stage))
	})
}

// DropStage implements DELETE /tables/{table}/stages/{stage}.
func (a *API) DropStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName) {
	a.serveTable(w, r, auth.Writer, tableName, func(c *web.Call, t *table.Table) error { return c.NoContent(a.Stages.Drop(c.Ctx, t, name)) })
}

// ChangeStage implements POST /tables/{table}/stages/{stage}/changes.
func (a *API) ChangeStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName) {
	a.serveTable(w, r, auth.Writer, tableName, func(c *web.Call, t *table.Table) error {
		draft, err := decodeDraft(c)
		if err != nil {
			return err
		}
		stage, err := a.Stages.Change(c.Ctx, t, name, draft)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, viewStage(t, stage))
	})
}

// ListStageFiles implements GET /tables/{table}/stages/{stage}/files.
func (a *API) ListStageFiles(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName, params api.ListStageFilesParams) {
	a.readStage(w, r, tableName, name, func(c *web.Call, t *table.Table, stage *staging.Stage) error {
		prefix := or(params.Prefix, "")
		at, err := parseCursor(stage.ID+" files", params.Limit, params.Cursor)
		if err != nil {
			return err
		}
		if err := ident.CheckText("prefix", prefix, objectkey.MaxKeyBytes); err != nil {
			return err
		}
		if err := c.StartPage(web.ObjectPage); err != nil {
			return err
		}
		files, err := a.Stages.Files(c.Ctx, t, stage, prefix, at.asRange())
		if err != nil {
			return err
		}
		return replyFiles(c, t, stage.Base, files, at, or(params.DeletionVectors, false))
	})
}

// DiffStage implements GET /tables/{table}/stages/{stage}/diff.
func (a *API) DiffStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName, params api.DiffStageParams) {
	a.readStage(w, r, tableName, name, func(c *web.Call, _ *table.Table, stage *staging.Stage) error {
		view := func(s *staging.Staged) api.Difference { return api.Difference{Type: string(s.Kind), Path: s.Path} }
		return list[*staging.Staged, api.DiffPage]{
			id:   stage.ID + " changes",
			read: func(r page.Range) (page.Of[*staging.Staged], error) { return a.Stages.Diff(c.Ctx, stage, r) },
			name: func(s *staging.Staged) string { return s.Path },
			show: func(items []*staging.Staged, next *string) api.DiffPage {
				return api.DiffPage{Changes: views(items, view), NextCursor: next}
			},
		}.serve(c, params.Limit, params.Cursor)
	})
}

// PublishStage implements POST /tables/{table}/stages/{stage}/publish.
func (a *API) PublishStage(w http.ResponseWriter, r *http.Request, tableName api.TableName, name api.StageName) {
	a.serveTable(w, r, auth.Writer, tableName, func(c *web.Call, t *table.Table) error {
		receipt, err := a.Stages.Publish(c.Ctx, t, name, c.Access.Name)
		if err != nil {
			return err
		}
		return replyReceipt(c, receipt)
	})
}
