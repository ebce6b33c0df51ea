package weirtest

import (
	"context"
	"net/http"
	"slices"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
)

// Append sends rows that must be committed.
func (c *Client) Append(name, query, body string, headers ...string) api.Receipt {
	c.env.T.Helper()
	return As[api.Receipt](c.Do("POST /tables/"+name+"/rows?"+query, body, headers...).Want(http.StatusOK))
}

// IDs reads the table's first column, which must be a long, from the Parquet of its live files. They come sorted.
func (c *Client) IDs(name string) []int64 {
	c.env.T.Helper()
	return c.IDsIn(name, c.List(name)...)
}

// IDsIn is IDs for some of a table's files.
func (c *Client) IDsIn(name string, files ...api.File) (ids []int64) {
	c.env.T.Helper()
	t := c.env.Table(name)
	layout := packed.Layout(t.Schema)
	for _, file := range files {
		before := len(ids)
		Must(c.env.T, read.OwnRows(c.env.T.Context(), c.input(t, file), t.Schema, func(data []byte) error {
			row := packed.Reader(data)
			if row.Member() == 0 {
				id := row.Value(layout.Fields[0])
				ids = append(ids, id.Integer())
			}
			return nil
		}))
		Equal(c.env.T, "rows of "+file.Path, int64(len(ids)-before), file.Rows-file.DeletedRows)
	}
	slices.Sort(ids)
	return ids
}

// Rows reads the live files, which must have field ids. Each row is compact JSON without its nulls, and they come sorted.
func (c *Client) Rows(name string) (all []string) {
	c.env.T.Helper()
	files, t := c.List(name), c.env.Table(name)
	layout := packed.Layout(t.Schema)
	for _, file := range files {
		Must(c.env.T, read.OwnRows(c.env.T.Context(), c.input(t, file), t.Schema, func(row []byte) error {
			all = append(all, string(rows.AppendJSON(nil, new(packed.Reader(row)), layout)))
			return nil
		}))
	}
	slices.Sort(all)
	return all
}

func (c *Client) input(t *table.Table, file api.File) parquet.Input {
	c.env.T.Helper()
	store := c.env.Stores.Objects
	in := parquet.Input{Name: file.Path, Size: file.Size, Open: func(ctx context.Context) (parquet.Source, error) {
		return store.Reader(ctx, t.Location.Join(file.Path)), nil
	}}
	if file.DeletedRows > 0 {
		var err error
		in.Skip, err = vector.ReadAt(c.env.T.Context(), store, t.Location.Join(file.DeletionVector), file.DeletedRows)
		Must(c.env.T, err)
	}
	return in
}
