package main

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/ident"
)

func headCommand() *cobra.Command {
	var limit int
	var key string
	cmd := &cobra.Command{
		Use:     "head TABLE",
		Short:   "Show a few rows of a table's newest files, or the row of a key",
		Long:    "Long values are cut short, and a null is a dash. --json has each row whole.",
		Example: "  weir head events\n  weir head users --key 7 --json",
	}
	cmd.Flags().IntVarP(&limit, "limit", "n", 20, "how many rows, up to 1,000")
	cmd.Flags().StringVar(&key, "key", "", `the key as JSON, such as 7, '"ann"' or '[7, "ann"]'`)
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		params := api.ReadRowsParams{Limit: &limit}
		if key != "" {
			params.Key = &key
		}
		page, err := api.Value(conn.ReadRowsWithResponse(ctx, args[0], &params))
		if err != nil {
			return err
		}
		t, err := api.Value(conn.GetTableWithResponse(ctx, args[0]))
		if err != nil {
			return err
		}
		rows := paged(func(*string) ([]json.RawMessage, *string, error) { return page.Rows, nil, nil })
		return rowColumns(t.Schema).print(out, rows, "There is no such row.")
	})
}

func rowColumns(schema []api.Column) (c columns[json.RawMessage]) {
	const maxCellBytes = 60
	for _, column := range schema {
		c.titles = append(c.titles, column.Name)
	}
	c.cells = func(row json.RawMessage) (cells []string) {
		var values map[string]json.RawMessage
		_ = json.Unmarshal(row, &values) // a row is an object
		for _, column := range schema {
			text := string(values[column.Name])
			_ = json.Unmarshal(values[column.Name], &text)               // any value but a string stays as it is written
			if text == "-" || text == "" && values[column.Name] != nil { // either would look like a null
				text = strconv.Quote(text)
			}
			if len(text) > maxCellBytes {
				text = ident.Clip(text, maxCellBytes) + "…"
			}
			cells = append(cells, text)
		}
		return cells
	}
	return c
}
