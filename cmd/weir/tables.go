package main

import (
	"context"
	"iter"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
)

var tableColumns = columns[api.Table]{
	[]string{"NAME", "VERSION", "FILES", "ROWS", "SIZE", "QUEUED", "BACKLOG", "ADMISSION", "PARKED", "ERROR"},
	func(t api.Table) []string {
		return []string{
			t.Name, strconv.FormatInt(t.Version, 10), humanize.Comma(t.Files), humanize.Comma(t.Rows), formatBytes(t.Bytes),
			humanize.Comma(t.Queued), humanize.Comma(t.Backlog), t.Admission, humanize.Comma(t.ParkedJobs), t.LastError,
		}
	},
}

func tablesCommand() *cobra.Command {
	return onServer(&cobra.Command{
		Use:   "tables",
		Short: "List the tables, with their sizes and health",
		Long: `QUEUED counts commits that wait for a flush, BACKLOG the small files that wait for compaction, and PARKED the jobs
that failed too often. ADMISSION is open, or slow or stopped while the backlog throttles writers.`,
		Example: "  weir tables\n  weir tables --json | jq -r .location",
	}, func(ctx context.Context, conn *api.Conn, out *printer, _ []string) error {
		return tableColumns.print(out, allTables(ctx, conn), "There are no tables. weir put TABLE FOLDER makes one from Parquet files.")
	})
}

func allTables(ctx context.Context, conn *api.Conn) iter.Seq2[api.Table, error] {
	return paged(func(cursor *string) ([]api.Table, *string, error) {
		page, err := api.Value(conn.ListTablesWithResponse(ctx, &api.ListTablesParams{Cursor: cursor}))
		return page.Tables, page.NextCursor, err
	})
}
