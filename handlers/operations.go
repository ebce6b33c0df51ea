package handlers

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/auth"
)

const readinessTimeout = 2 * time.Second

// GetHealth implements GET /healthz.
func (a *API) GetHealth(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, auth.Anyone, func(c *call) error { return reply(c, http.StatusOK, api.Health{Status: "ok"}) })
}

// GetReadiness implements GET /readyz.
func (a *API) GetReadiness(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, auth.Anyone, func(c *call) error {
		if a.serving.Err() != nil {
			return table.Errorf(table.Unavailable, "this replica is shutting down")
		}
		ctx, cancel := context.WithTimeout(c.ctx, readinessTimeout)
		defer cancel()
		if err := a.Catalog.DB.Ping(ctx); err != nil {
			return err
		}
		return reply(c, http.StatusOK, api.Health{Status: "ok"})
	})
}

// GetMetrics implements GET /metrics.
func (a *API) GetMetrics(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, auth.Reader, func(*call) error {
		promhttp.HandlerFor(a.Metrics.Registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
		return nil
	})
}
