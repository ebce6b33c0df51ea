package weirtest

import (
	"context"
	"net/http"
	"slices"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/model/packed"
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
		open := func(ctx context.Context) (parquet.Source, error) {
			return c.env.Stores.Objects.Reader(ctx, t.Location.Join(file.Path)), nil
		}
		before := len(ids)
		Must(c.env.T, read.OwnRows(c.env.T.Context(), parquet.Input{Name: file.Path, Size: file.Size, Open: open}, t.Schema, func(data []byte) error {
			row := packed.Reader(data)
			if row.Member() == 0 {
				id := row.Value(layout.Fields[0])
				ids = append(ids, id.Integer())
			}
			return nil
		}))
		Equal(c.env.T, "rows of "+file.Path, int64(len(ids)-before), file.Rows)
	}
	slices.Sort(ids)
	return ids
}
