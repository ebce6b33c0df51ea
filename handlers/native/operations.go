package native

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/service/read"
	"github.com/weir/weir/internal/support/auth"
)

const readinessTimeout = 2 * time.Second

// GetHealth implements GET /healthz.
func (a *API) GetHealth(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, auth.Anyone, func(c *web.Call) error { return reply(c, http.StatusOK, api.Health{Status: "ok"}) })
}

// GetReadiness implements GET /readyz.
func (a *API) GetReadiness(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, auth.Anyone, func(c *web.Call) error {
		if a.front.Draining() {
			return fault.Errorf(fault.Unavailable, "this replica is shutting down")
		}
		ctx, cancel := context.WithTimeout(c.Ctx, readinessTimeout)
		defer cancel()
		if err := a.Read.Ready(ctx); err != nil {
			return err
		}
		return reply(c, http.StatusOK, api.Health{Status: "ok"})
	})
}

// CheckStores implements GET /stores.
func (a *API) CheckStores(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, auth.Reader, func(c *web.Call) error {
		stores := views(a.Read.CheckStores(c.Ctx), func(store read.StoreHealth) api.StoreHealth { return api.StoreHealth(store) })
		return reply(c, http.StatusOK, api.StoreList{Stores: stores})
	})
}

// DescribeToken implements GET /token.
func (a *API) DescribeToken(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, auth.Known, func(c *web.Call) error {
		info := api.TokenInfo{Name: c.Access.Name}
		for role, tables := range c.Access.Grants() {
			info.Roles = append(info.Roles, api.TokenRole{Role: role, Tables: tables})
		}
		return reply(c, http.StatusOK, info)
	})
}

// GetMetrics implements GET /metrics.
func (a *API) GetMetrics(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, auth.Reader, func(c *web.Call) error {
		promhttp.HandlerFor(a.front.Metrics.Gatherer(c.Access.Sees), promhttp.HandlerOpts{}).ServeHTTP(w, r)
		return nil
	})
}
