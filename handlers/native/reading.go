package native

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/support/auth"
)

func livePath(file *datafile.Live) string { return file.Path }

// ListFiles implements GET /tables/{table}/files.
func (a *API) ListFiles(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListFilesParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *web.Call, t *table.Table) error {
		at, err := parseCursor(t.ID+" files", params.Limit, params.Cursor)
		if err != nil {
			return err
		}
		if params.At != nil && params.Version != nil {
			return fault.Invalidf("give version or at, not both")
		}
		if !at.resumed || params.Version != nil {
			version, err := a.versionToList(c, t, params)
			if err != nil {
				return err
			}
			if at.resumed && version != at.Version {
				return fault.Invalidf("cursor belongs to version %d, not to the version asked for", at.Version)
			}
			at.Version = version
		}
		if err := c.StartPage(at.pageKind()); err != nil {
			return err
		}
		files, err := a.Read.Files(c.Ctx, t, table.FileQuery{Range: at.asRange(), Prefix: or(params.Prefix, ""), Version: at.Version})
		if err != nil {
			return err
		}
		return replyFiles(c, t, at.Version, files, at, or(params.DeletionVectors, false))
	})
}

func (a *API) versionToList(c *web.Call, t *table.Table, params api.ListFilesParams) (version int64, err error) {
	if params.Version != nil {
		return a.Read.VersionToList(c.Ctx, t, *params.Version)
	}
	version = t.Version
	if params.At != nil {
		if version, err = a.Read.VersionAt(c.Ctx, t, *params.At); err != nil {
			return 0, err
		}
	}
	return a.Read.VersionWithRows(c.Ctx, t, min(version, t.Version))
}

func replyFiles(c *web.Call, t *table.Table, version int64, files page.Of[*datafile.Live], at cursor, knowsVectors bool) error {
	if !knowsVectors && slices.ContainsFunc(files.Items, func(f *datafile.Live) bool { return f.Vector.Rows > 0 }) {
		return fault.Invalidf("some files have deleted rows, which reading them by their paths would bring back: read the table as Delta or Iceberg, " +
			"or compact it first. A program that leaves those rows out can call the API with deletionVectors=true")
	}
	view := func(f *datafile.Live) api.File { return viewLive(t, f) }
	return reply(c, http.StatusOK, api.FilePage{Version: version, Files: views(files.Items, view), NextCursor: nextCursor(files, at, livePath)})
}

// ReadRows implements GET /tables/{table}/rows.
func (a *API) ReadRows(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ReadRowsParams) {
	const defaultRows = 20
	a.serveTable(w, r, auth.Reader, name, func(c *web.Call, t *table.Table) (err error) {
		takeTurn := func() error { return c.StartPage(web.ObjectPage) }
		var found struct {
			Rows []jsontext.Value `json:"rows"`
		}
		if params.Key != nil {
			found.Rows, err = a.Preview.OfKey(c.Ctx, t, *params.Key, takeTurn)
		} else {
			found.Rows, err = a.Preview.Newest(c.Ctx, t, or(params.Limit, defaultRows), takeTurn)
		}
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, found)
	})
}

// ListPartitions implements GET /tables/{table}/partitions.
func (a *API) ListPartitions(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListPartitionsParams) {
	view := func(p *compaction.PartitionCounts) api.PartitionCounts {
		return api.PartitionCounts{Partition: viewPartition(p.Key), Files: p.Files, Rows: p.Rows, Bytes: p.Bytes}
	}
	a.serveTable(w, r, auth.Reader, name, func(c *web.Call, t *table.Table) error {
		return list[*compaction.PartitionCounts, api.PartitionPage]{
			id: t.ID + " partitions",
			read: func(r page.Range) (page.Of[*compaction.PartitionCounts], error) {
				return a.Read.Partitions(c.Ctx, t, r)
			},
			name: func(p *compaction.PartitionCounts) string { return string(p.Key) },
			show: func(items []*compaction.PartitionCounts, next *string) api.PartitionPage {
				return api.PartitionPage{Partitions: views(items, view), NextCursor: next}
			},
		}.serve(c, params.Limit, params.Cursor)
	})
}

// ListOffsets implements GET /tables/{table}/offsets.
func (a *API) ListOffsets(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListOffsetsParams) {
	view := func(o txlog.Offset) api.Offset { return api.Offset{Source: o.Source, Offset: o.Offset, Owner: o.Owner} }
	a.serveTable(w, r, auth.Known, name, func(c *web.Call, t *table.Table) error {
		return list[txlog.Offset, api.OffsetPage]{
			id: t.ID + " offsets",
			read: func(r page.Range) (page.Of[txlog.Offset], error) {
				return a.Read.Offsets(c.Ctx, t, r, c.Access.OnlyOwn(t.Name))
			},
			name: func(o txlog.Offset) string { return o.Source },
			show: func(items []txlog.Offset, next *string) api.OffsetPage {
				return api.OffsetPage{Offsets: views(items, view), NextCursor: next}
			},
		}.serve(c, params.Limit, params.Cursor)
	})
}

// ListDeadLetters implements GET /tables/{table}/dead-letters.
func (a *API) ListDeadLetters(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListDeadLettersParams) {
	view := func(l txlog.DeadLetter) api.DeadLetter {
		return api.DeadLetter{ID: l.ID, Reason: l.Reason, At: l.At, Body: l.Body}
	}
	a.serveTable(w, r, auth.Reader, name, func(c *web.Call, t *table.Table) error {
		return list[txlog.DeadLetter, api.DeadLetterPage]{
			id:   t.ID + " deadLetters",
			read: func(r page.Range) (page.Of[txlog.DeadLetter], error) { return a.Read.DeadLetters(c.Ctx, t, r) },
			name: func(l txlog.DeadLetter) string { return l.ID },
			show: func(items []txlog.DeadLetter, next *string) api.DeadLetterPage {
				return api.DeadLetterPage{DeadLetters: views(items, view), NextCursor: next}
			},
		}.serve(c, params.Limit, params.Cursor)
	})
}
