// Package iceberg serves Iceberg's REST catalog under /iceberg.
package iceberg

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/source/restcatalog"
	"github.com/weir/weir/internal/support/auth"
)

const (
	root          = "/iceberg/v1"
	namespacePath = "/namespaces/{namespace}"
	tablePath     = namespacePath + "/tables/{table}"
)

type api struct {
	catalog *restcatalog.Service
	// endpoints are the routes as the config lists them. Clients use no others.
	endpoints []string
}

type route struct {
	method, path string
	needed       auth.Roles
	serve        func(*web.Call) error
}

// Mount adds the catalog's routes to a router.
func Mount(router chi.Router, front *web.Front, catalog *restcatalog.Service) {
	a := &api{catalog: catalog}
	handler := func(needed auth.Roles, serve func(*web.Call) error) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			front.Serve(w, r, needed, func(c *web.Call) error {
				if err := checkPath(c, needed); err != nil {
					return err
				}
				return serve(c)
			}, fail)
		}
	}
	routes := chi.NewRouter()
	for _, r := range []route{
		{http.MethodGet, "/namespaces", auth.Reader, a.listNamespaces},
		{http.MethodPost, "/namespaces", auth.Admin, a.createNamespace},
		{http.MethodGet, namespacePath, auth.Reader, a.loadNamespace},
		{http.MethodHead, namespacePath, auth.Reader, a.namespaceExists},
		{http.MethodDelete, namespacePath, auth.Admin, a.dropNamespace},
		{http.MethodPost, namespacePath + "/properties", auth.Admin, a.alterNamespace},
		{http.MethodGet, namespacePath + "/tables", auth.Reader, a.listTables},
		{http.MethodPost, namespacePath + "/tables", auth.Admin, a.createTable},
		{http.MethodPost, namespacePath + "/register", auth.Admin, a.registerTable},
		{http.MethodGet, tablePath, auth.Reader, a.loadTable},
		{http.MethodHead, tablePath, auth.Reader, a.tableExists},
		{http.MethodPost, tablePath, auth.Appender, a.commit},
		{http.MethodDelete, tablePath, auth.Admin, a.dropTable},
		{http.MethodGet, tablePath + "/credentials", auth.Reader, a.loadCredentials},
		{http.MethodPost, tablePath + "/metrics", auth.Reader, a.reportMetrics},
		{http.MethodPost, "/tables/rename", auth.Admin, a.renameTable},
	} {
		routes.Method(r.method, r.path, handler(r.needed, r.serve))
		a.endpoints = append(a.endpoints, r.method+" /v1/{prefix}"+r.path)
	}
	routes.Get("/config", handler(auth.Reader, a.config))
	unsupported := handler(auth.Anyone, refuseRoute)
	routes.NotFound(unsupported)
	routes.MethodNotAllowed(unsupported)
	router.Mount(root, routes)
}

// checkPath wants the needed role for the table that the path names, or some access to its namespace.
func checkPath(c *web.Call, needed auth.Roles) error {
	namespace := namespaceName(c)
	switch {
	case needed == auth.Anyone || namespace == "":
		return nil
	case c.Parameter("table") != "":
		return c.Access.Check(needed, tableName(c))
	case !c.Access.SeesNamespace(namespace):
		return fault.Errorf(fault.Forbidden, "this token is bound to tables outside the namespace %.80q", namespace)
	}
	return nil
}

func (a *api) config(c *web.Call) error {
	return reply(c, struct {
		Defaults  map[string]string `json:"defaults"`
		Overrides map[string]string `json:"overrides"`
		Endpoints []string          `json:"endpoints"`
	}{a.defaults(c), map[string]string{}, a.endpoints})
}

func refuseRoute(c *web.Call) error {
	// Clients that predate the list of endpoints look for views before they create or list tables.
	switch {
	case strings.HasSuffix(c.Request.URL.Path, "/views") && c.Request.Method == http.MethodGet:
		return reply(c, tableList{Identifiers: []identifier{}})
	case strings.Contains(c.Request.URL.Path, "/views/") && c.Request.Method != http.MethodPost:
		sendError(c, http.StatusNotFound, "NoSuchViewException", "Weir has no views")
		return nil
	}
	return fault.Invalidf("Weir's catalog does not have this route: it has no views, " +
		"no transactions across tables and no OAuth (give a token). GET /iceberg/v1/config lists its endpoints")
}

func (a *api) reportMetrics(c *web.Call) error {
	body, err := c.EncodedBody(table.MaxBodyBytes)
	var report restcatalog.Report
	if err == nil && restcatalog.Decode(body, &report) == nil {
		a.catalog.Reported(c.Ctx, c.Access, tableName(c), report)
	}
	return c.NoContent(err)
}

func decode[T any](c *web.Call, into *T) error {
	body, err := c.Body()
	if err != nil {
		return err
	}
	return restcatalog.Decode(body, into)
}

func reply[T any](c *web.Call, body T) error {
	return send(c, http.StatusOK, func(w io.Writer) error { return json.NewEncoder(w).Encode(body) })
}

func send(c *web.Call, status int, encode func(io.Writer) error) error {
	return web.UnlessGone(c.Send(status, "application/json", encode))
}
