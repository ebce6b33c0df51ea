package handlers

import (
	"embed"
	"net/http"

	"github.com/go-chi/chi/v5"
)

// Embedding cannot reach outside the package's folder, so the spec is copied in.
//go:generate cp ../openapi.yaml static/openapi.yaml

//go:embed static
var static embed.FS

// mountPages serves what needs no token because it is the same on every server.
func mountPages(router chi.Router) {
	router.Get("/openapi.yaml", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		http.ServeFileFS(w, r, static, "static/openapi.yaml")
	})
}
