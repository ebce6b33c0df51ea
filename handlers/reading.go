package handlers

import (
	"net/http"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/auth"
	"github.com/weir/weir/storage/postgres"
)

type filePage struct {
	Version int64        `json:"version"`
	Files   []table.File `json:"files"`
	pageEnd
}

func livePath(file *table.Live) string { return file.Path }

// ListFiles implements GET /tables/{table}/files.
func (a *API) ListFiles(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListFilesParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *call, t *table.Table) error {
		at, err := parseCursor(t.ID+" files", params.Limit, params.Cursor)
		if err != nil {
			return err
		}
		if !at.resumed {
			at.Version = or(params.Version, t.Version)
		} else if or(params.Version, at.Version) != at.Version {
			return table.Invalidf("cursor belongs to version %d, not to the version asked for", at.Version)
		}
		prefix := or(params.Prefix, "")
		if err := table.CheckText("prefix", prefix, table.MaxKeyBytes); err != nil {
			return err
		}
		page, err := a.Catalog.DB.Files(c.ctx, t.ID, postgres.Listing{Range: at.asRange(), Prefix: prefix, Version: at.Version})
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, filePage{at.Version, views(page.Items, (*table.Live).File), endOf(page, at, livePath)})
	})
}

// ListPartitions implements GET /tables/{table}/partitions.
func (a *API) ListPartitions(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListPartitionsParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *call, t *table.Table) error {
		return serveList(c, "partitions", t.ID, params.Limit, params.Cursor,
			func(r postgres.Range) (postgres.Page[*table.Tally], error) {
				return a.Catalog.DB.Partitions(c.ctx, t.ID, r)
			},
			func(p *table.Tally) string { return string(p.Key) },
			func(p *table.Tally) api.PartitionCounts {
				return api.PartitionCounts{Partition: api.Partition(p.Key.Values()), Files: p.Files, Rows: p.Rows, Bytes: p.Bytes}
			})
	})
}

// ListOffsets implements GET /tables/{table}/offsets.
func (a *API) ListOffsets(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListOffsetsParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *call, t *table.Table) error {
		return serveList(c, "offsets", t.ID, params.Limit, params.Cursor,
			func(r postgres.Range) (postgres.Page[postgres.Offset], error) {
				return a.Catalog.DB.Offsets(c.ctx, t.ID, r)
			},
			func(offset postgres.Offset) string { return offset.Source }, itself)
	})
}

// ListDeadLetters implements GET /tables/{table}/dead-letters.
func (a *API) ListDeadLetters(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ListDeadLettersParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *call, t *table.Table) error {
		return serveList(c, "deadLetters", t.ID, params.Limit, params.Cursor,
			func(r postgres.Range) (postgres.Page[table.DeadLetter], error) {
				return a.Catalog.DB.DeadLetters(c.ctx, t.ID, r)
			},
			func(letter table.DeadLetter) string { return letter.ID }, itself)
	})
}
