package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
)

// The formats that [Rows] can have.
const (
	// FormatJSON is one object, an array of objects, or one object a line.
	FormatJSON = "application/json"
	// FormatCSV has a header.
	FormatCSV = "text/csv"
	// FormatArrow is an Arrow IPC stream.
	FormatArrow = "application/vnd.apache.arrow.stream"
)

// Rows is what one request appends: 8 MiB at most.
type Rows struct {
	// ID makes the rows apply at most once, however often they are sent with the same Data.
	ID   string
	Data []byte
	// Format is [FormatJSON] if it is empty.
	Format string
	// Delimiter is that of CSV. If it is empty, the header shows it.
	Delimiter string
	// Encoding is "gzip" or "zstd" if Data is compressed.
	Encoding string
	// Offsets, if set, moves a stream source in the same step.
	Offsets *OffsetMove
}

// AppendRows is [Conn.CommitAndWait] for rows. They apply all or none; a bad one is a *[Problem] with the code
// invalid_row.
func (c *Conn) AppendRows(ctx context.Context, table string, rows Rows) (Receipt, error) {
	return c.sendRows(ctx, table, rows, nil)
}

// UpsertRows is [Conn.AppendRows] for a keyed table, where each row replaces that of its key unless its field _op says otherwise.
func (c *Conn) UpsertRows(ctx context.Context, table string, rows Rows) (Receipt, error) {
	return c.sendRows(ctx, table, rows, new("upsert"))
}

// DeleteRows deletes those of a keyed table that have the given rows' keys.
func (c *Conn) DeleteRows(ctx context.Context, table string, rows Rows) (Receipt, error) {
	return c.sendRows(ctx, table, rows, new("delete"))
}

// PatchRows is [Conn.UpsertRows], but keeps the values of the columns that a row leaves out.
func (c *Conn) PatchRows(ctx context.Context, table string, rows Rows) (Receipt, error) {
	return c.sendRows(ctx, table, rows, new("patch"))
}

func (c *Conn) sendRows(ctx context.Context, table string, rows Rows, op *string) (Receipt, error) {
	if rows.ID == "" {
		rows.ID = rand.Text()
	}
	if rows.Format == "" {
		rows.Format = FormatJSON
	}
	params := &SendRowsParams{ID: &rows.ID, Op: op}
	if rows.Delimiter != "" {
		params.Delimiter = &rows.Delimiter
	}
	if rows.Encoding != "" {
		params.ContentEncoding = &rows.Encoding
	}
	if rows.Offsets != nil {
		params.Source = &rows.Offsets.Source
		params.From = &rows.Offsets.From
		params.To = &rows.Offsets.To
	}
	receipt, err := c.awaitVerdict(ctx, func() (Receipt, error) {
		return Value(c.SendRowsWithBodyWithResponse(ctx, table, params, rows.Format, bytes.NewReader(rows.Data)))
	})
	receipt.Table = table
	receipt.ID = rows.ID
	return receipt, err
}

// SendEvents is [Conn.AppendRows] for JSON of which no content is refused. The receipt counts what did not fit.
func (c *Conn) SendEvents(ctx context.Context, table, id string, data []byte) (Receipt, error) {
	params := &SendEventsParams{ID: new(cmp.Or(id, rand.Text()))}
	return c.awaitVerdict(ctx, func() (Receipt, error) {
		return Value(c.SendEventsWithBodyWithResponse(ctx, table, params, FormatJSON, bytes.NewReader(data)))
	})
}

// Erase starts an erasure, which then runs by itself. GetErasure tells how far it has come.
func (c *Conn) Erase(ctx context.Context, table string, request ErasureRequest) (Erasure, error) {
	reply, err := c.StartErasureWithResponse(ctx, table, request)
	if err := Check(reply, err); err != nil {
		return Erasure{}, err
	}
	if reply.JSON202 == nil {
		return Erasure{}, fmt.Errorf("the reply does not come from a Weir server: %.100q", reply.Body)
	}
	return *reply.JSON202, nil
}
