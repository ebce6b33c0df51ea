// Package native serves Weir's own API, as openapi.yaml describes it.
//
// Every route goes through serve, which names the role that it needs. Replies are the types generated from the spec.
package native

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/weir/weir/api"
	"github.com/weir/weir/batching"
	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/service/erasure"
	"github.com/weir/weir/internal/service/filecheck"
	"github.com/weir/weir/internal/service/jobs"
	"github.com/weir/weir/internal/service/keys"
	"github.com/weir/weir/internal/service/preview"
	"github.com/weir/weir/internal/service/read"
	"github.com/weir/weir/internal/service/stages"
	"github.com/weir/weir/internal/service/tables"
	"github.com/weir/weir/internal/service/undo"
	"github.com/weir/weir/internal/service/uploads"
	"github.com/weir/weir/internal/source/ingest"
	"github.com/weir/weir/internal/support/auth"
)

// Services are what the routes call.
type Services struct {
	Read         *read.Service
	Preview      *preview.Service
	Tables       *tables.Service
	Uploads      *uploads.Service
	Commits      *batching.Submitter
	Rows         *ingest.Service
	Transactions *transact.Operation
	Gauges       *pressure.Gauges
	Checker      *filecheck.Checker
	Jobs         *jobs.Service
	Stages       *stages.Service
	Undo         *undo.Service
	Erasures     *erasure.Service
	Keys         *keys.Service
}

// API implements the routes.
type API struct {
	Services
	front *web.Front
}

// Mount adds the routes to a router, and answers for the routes that nobody has.
func Mount(router chi.Router, front *web.Front, services Services) {
	a := &API{Services: services, front: front}
	router.NotFound(a.noRoute(http.StatusNotFound, "there is no such route"))
	router.MethodNotAllowed(a.noRoute(http.StatusMethodNotAllowed, "this route does not take that method"))
	api.HandlerWithOptions(a, api.ChiServerOptions{BaseRouter: router, ErrorHandlerFunc: a.badParameter})
}

// serve runs a route for a caller who has the needed role, and has it for the table if the path names one.
func (a *API) serve(w http.ResponseWriter, r *http.Request, needed auth.Roles, route func(*web.Call) error) {
	a.front.Serve(w, r, needed, func(c *web.Call) error {
		name := c.Parameter("table")
		if name != "" && needed != auth.Anyone {
			if err := c.Access.Check(needed, name); err != nil {
				return err
			}
		}
		return route(c)
	}, fail)
}

// serveTable is serve for a route on a table, as Postgres has it now.
func (a *API) serveTable(w http.ResponseWriter, r *http.Request, needed auth.Roles, name string, route func(*web.Call, *table.Table) error) {
	a.serve(w, r, needed, func(c *web.Call) error {
		t, err := a.Read.Table(c.Ctx, name)
		if err != nil {
			return err
		}
		return route(c, t)
	})
}

func (a *API) badParameter(w http.ResponseWriter, r *http.Request, err error) {
	a.serve(w, r, auth.Known, func(*web.Call) error { return explainParameter(err) })
}

func (a *API) noRoute(status int, detail string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		a.serve(w, r, auth.Anyone, func(c *web.Call) error {
			sendProblem(c, status, fault.Invalidf("%s; /docs lists them all", detail))
			return nil
		})
	}
}
