// Package pages serves the dashboard and the API explorer.
package pages

import (
	"bytes"
	"embed"
	"io/fs"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	swagger "github.com/swaggo/files/v2"

	weir "github.com/weir/weir"
)

//go:embed static
var static embed.FS

// pagePolicy lets a page reach only its own server. Swagger UI draws its icons from data URLs.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Mount serves what needs no token because it is the same on every server.
func Mount(router chi.Router) {
	pages := router.With(pageHeaders)
	pages.Get("/", http.RedirectHandler("/ui", http.StatusFound).ServeHTTP)
	pages.Get("/openapi.yaml", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(weir.OpenAPI))
	})
	for _, name := range []string{"swagger-ui-bundle.js", "swagger-ui.css"} {
		pages.Get("/docs/"+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, swagger.FS, name) })
	}
	for _, folder := range []string{"/docs", "/ui"} {
		pages.Get(folder, serveFolder(folder))
		pages.Get(folder+"/*", serveFolder(folder))
	}
}

func pageHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", pagePolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-cache")
		next.ServeHTTP(w, r)
	})
}

// serveFolder serves a folder's files, and its index without the redirect that a file server would send.
func serveFolder(folder string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := chi.URLParam(r, "*")
		if name == "" {
			name = "index.html"
		}
		data, err := fs.ReadFile(static, "static"+folder+"/"+name)
		if err != nil {
			http.NotFound(w, r)
			return
		}
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
	}
}
