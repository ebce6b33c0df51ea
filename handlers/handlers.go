// Package handlers turns HTTP requests into service calls and back.
//
// Each protocol has a package of its own, and so have the pages. Package web is what all protocols share. None of them
// reaches a store.
package handlers

import (
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/weir/weir/handlers/iceberg"
	"github.com/weir/weir/handlers/native"
	"github.com/weir/weir/handlers/pages"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/source/restcatalog"
)

// New routes all protocols and the pages.
func New(front *web.Front, services native.Services, catalog *restcatalog.Service) http.Handler {
	router := chi.NewRouter()
	router.Use(keepSemicolons)
	pages.Mount(router)
	iceberg.Mount(router, front, catalog)
	native.Mount(router, front, services)
	return router
}

// keepSemicolons makes them plain text in a query, where Go would drop the whole parameter.
func keepSemicolons(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.RawQuery = strings.ReplaceAll(r.URL.RawQuery, ";", "%3B")
		next.ServeHTTP(w, r)
	})
}
