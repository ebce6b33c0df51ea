// Package handlers turns HTTP requests into service calls and back. It is not offered to other programs.
//
// Every route goes through serve, which names the role that it needs and is the one place where errors become statuses.
package handlers

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/api"
	"github.com/weir/weir/batching"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/service/jobs"
	"github.com/weir/weir/internal/service/stages"
	"github.com/weir/weir/internal/support/auth"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/internal/support/tracing"
)

// Services are what the routes call.
type Services struct {
	Catalog *catalog.Catalog
	Commits *batching.Service
	Jobs    *jobs.Service
	Stages  *stages.Service
	Metrics *metrics.Metrics
	Tracer  *tracing.Tracer
}

// Options configure the routes.
type Options struct {
	// Tokens is nil if anyone may do anything.
	Tokens *auth.Tokens
	// AnyHost lets browsers reach a server without tokens under any name.
	AnyHost bool
	// MaxWait cuts every wait. UploadLife is how long a presigned URL is valid.
	MaxWait, UploadLife time.Duration
	// MaxWaiting bounds the requests that wait at once, and MaxBodyBytes the bodies that are in memory.
	MaxWaiting, MaxBodyBytes int64
}

// API serves Weir's routes.
type API struct {
	Services
	http.Handler
	options Options
	bodies  *bodyBudget
	waiting atomic.Int64
	origins *http.CrossOriginProtection
	// serving ends when the replica starts to shut down, and with it every wait.
	serving context.Context
	drain   context.CancelFunc
}

var _ api.ServerInterface = (*API)(nil)

// New makes the routes.
func New(services Services, options Options) *API {
	a := &API{
		Services: services, options: options, origins: http.NewCrossOriginProtection(),
		bodies: newBodyBudget(options.MaxBodyBytes, services.Metrics.BodyBytes),
	}
	a.serving, a.drain = context.WithCancel(context.Background())
	router := chi.NewRouter()
	router.NotFound(a.noRoute(http.StatusNotFound, "there is no such route"))
	router.MethodNotAllowed(a.noRoute(http.StatusMethodNotAllowed, "this route does not take that method"))
	mountPages(router)
	a.Handler = api.HandlerWithOptions(a, api.ChiServerOptions{BaseRouter: router, ErrorHandlerFunc: a.badParameter})
	return a
}

// Drain fails readiness and ends all waits, present and future.
func (a *API) Drain() { a.drain() }

// call is one request on its way through a route.
type call struct {
	api   *API
	w     http.ResponseWriter
	r     *http.Request
	ctx   context.Context
	roles auth.Roles
	// room is the bytes that the body takes of a share of the budget.
	room   int64
	roomIn *semaphore.Weighted
	// endWait is set once the request counts as waiting.
	endWait context.CancelFunc
}

// serve runs a route for a caller who has the needed role.
func (a *API) serve(w http.ResponseWriter, r *http.Request, needed auth.Roles, route func(*call) error) {
	ctx, id, span := a.Tracer.Request(r)
	w.Header()[tracing.Header] = []string{id}
	c := &call{api: a, w: w, r: r, ctx: ctx}
	defer func() {
		if c.freeRoom(c.room); c.endWait != nil {
			c.endWait()
			a.waiting.Add(-1)
		}
	}()
	err := loop.Guard(a.Catalog.Log, func() error {
		if err := c.authorize(needed); err != nil {
			return err
		}
		return route(c)
	})
	if span.End(err); err != nil {
		c.fail(err)
	}
}

// serveTable is serve for a route on a table, as Postgres has it now.
func (a *API) serveTable(w http.ResponseWriter, r *http.Request, needed auth.Roles, name string, route func(*call, *table.Table) error) {
	a.serve(w, r, needed, func(c *call) error {
		t, err := c.freshTable(name)
		if err != nil {
			return err
		}
		return route(c, t)
	})
}

// lookupTimeout turns a hung Postgres into a 503 for the routes that start by reading their table.
const lookupTimeout = 5 * time.Second

func (c *call) freshTable(name string) (*table.Table, error) {
	ctx, cancel := context.WithTimeout(c.ctx, lookupTimeout)
	defer cancel()
	return c.api.Catalog.Fresh(ctx, name)
}

// knownTable needs no store for a table that this replica has seen.
func (c *call) knownTable(name string) (*table.Table, error) {
	if t := c.api.Catalog.Cached(name); t != nil {
		return t, nil
	}
	return c.freshTable(name)
}

func (a *API) badParameter(w http.ResponseWriter, r *http.Request, err error) {
	a.serve(w, r, auth.Reader, func(*call) error { return explainParameter(err) })
}

func (a *API) noRoute(status int, detail string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		a.serve(w, r, auth.Anyone, func(c *call) error {
			c.problem(status, table.Invalidf("%s; /docs lists them all", detail))
			return nil
		})
	}
}
