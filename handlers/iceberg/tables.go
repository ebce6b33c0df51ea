package iceberg

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"

	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/source/restcatalog"
	"github.com/weir/weir/internal/support/auth"
)

type identifier struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

func (id identifier) String() string {
	return strings.ToLower(strings.Join(id.Namespace, ".") + "." + id.Name)
}

type tableList struct {
	Identifiers []identifier `json:"identifiers"`
	Next        *string      `json:"next-page-token,omitempty"`
}

// Weir's names are in lower case, and some engines send what their users have typed.
func namespaceName(c *web.Call) string { return strings.ToLower(c.Parameter("namespace")) }

func tableName(c *web.Call) string {
	return namespaceName(c) + "." + strings.ToLower(c.Parameter("table"))
}

func (a *api) listTables(c *web.Call) error {
	names, next, err := list(c, c.Access.Sees, func(r page.Range) (page.Of[string], error) {
		return a.catalog.TablesIn(c.Ctx, namespaceName(c), r)
	})
	if err != nil {
		return err
	}
	tables := tableList{Identifiers: []identifier{}, Next: next}
	for _, name := range names {
		namespace, base := ident.SplitName(name)
		tables.Identifiers = append(tables.Identifiers, identifier{[]string{namespace}, base})
	}
	return reply(c, tables)
}

func (a *api) createTable(c *web.Call) error {
	var request restcatalog.Creation
	if err := decode(c, &request); err != nil {
		return err
	}
	loaded, err := a.catalog.Create(c.Ctx, c.Access, namespaceName(c)+"."+strings.ToLower(request.Name), &request)
	if err != nil {
		return err
	}
	return a.replyTable(c, loaded)
}

func (a *api) registerTable(c *web.Call) error {
	var request restcatalog.Registration
	if err := decode(c, &request); err != nil {
		return err
	}
	loaded, err := a.catalog.Register(c.Ctx, c.Access, namespaceName(c)+"."+strings.ToLower(request.Name), request)
	if err != nil {
		return err
	}
	return a.replyTable(c, loaded)
}

func (a *api) loadTable(c *web.Call) error {
	loaded, err := a.catalog.Load(c.Ctx, tableName(c), c.Request.URL.Query().Get("snapshots") != "refs")
	if err != nil {
		return err
	}
	return a.replyTable(c, loaded)
}

func (a *api) replyTable(c *web.Call, loaded restcatalog.Loaded) error {
	config, err := a.tableConfig(c, loaded)
	if err != nil {
		return err
	}
	return a.replyMetadata(c, loaded, config)
}

// replyMetadata copies the metadata as it is, since checking it again would cost as much as the rest of a commit.
func (a *api) replyMetadata(c *web.Call, loaded restcatalog.Loaded, config map[string]string) (err error) {
	if wantsKeys(c) {
		if loaded, err = loaded.WithWritePaths(c.Access); err != nil {
			return err
		}
		if a.catalog.Keys.Available(c.Ctx, loaded.Table, c.Access) {
			loaded = loaded.WithGC()
		}
	}
	rest, err := json.Marshal(struct {
		Location string            `json:"metadata-location,omitzero"`
		Config   map[string]string `json:"config"`
	}{loaded.Location, config})
	if err != nil {
		return err
	}
	return send(c, http.StatusOK, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, `{"metadata":%s,%s`, loaded.Metadata, rest[1:])
		return err
	})
}

func (a *api) tableExists(c *web.Call) error {
	_, err := a.catalog.Table(c.Ctx, tableName(c))
	return c.NoContent(err)
}

func (a *api) commit(c *web.Call) error {
	body, err := c.Body()
	if err != nil {
		return err
	}
	// Clients do not retry, so a throttled commit is held for as long as the server allows.
	deadline, err := c.Deadline(math.Inf(1))
	if err != nil {
		return err
	}
	loaded, err := a.catalog.Commit(c.Ctx, restcatalog.Request{
		Name: tableName(c), UserAgent: c.Request.UserAgent(), Body: body, Deadline: deadline, MaxWait: c.MaxWait(), Access: c.Access,
	})
	if err != nil {
		return err
	}
	return a.replyMetadata(c, loaded, map[string]string{})
}

func (a *api) dropTable(c *web.Call) error {
	t, err := a.catalog.Table(c.Ctx, tableName(c))
	if err != nil {
		return err
	}
	// When a session without a path ends, chdb drops all tables of its databases, those of catalogs too.
	if strings.HasPrefix(c.Request.UserAgent(), "ClickHouse") {
		return fault.Errorf(fault.Forbidden, "ClickHouse may not drop tables, since it can do so unasked: use weir delete")
	}
	return c.NoContent(a.catalog.Tables.Delete(c.Ctx, t, c.Access.Name, strings.EqualFold(c.Request.URL.Query().Get("purgeRequested"), "true")))
}

func (a *api) renameTable(c *web.Call) error {
	var request struct {
		Source      identifier `json:"source"`
		Destination identifier `json:"destination"`
	}
	if err := decode(c, &request); err != nil {
		return err
	}
	if err := cmp.Or(c.Access.Check(auth.Admin, request.Source.String()), c.Access.Check(auth.Admin, request.Destination.String())); err != nil {
		return err
	}
	t, err := a.catalog.Table(c.Ctx, request.Source.String())
	if err != nil {
		return err
	}
	return c.NoContent(a.catalog.Tables.Rename(c.Ctx, t.ID, request.Destination.String()))
}
