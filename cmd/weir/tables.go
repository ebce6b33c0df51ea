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

var deletedColumns = columns[api.Table]{
	[]string{"NAME", "ROWS", "KEPT UNTIL"},
	func(t api.Table) []string { return []string{t.Name, humanize.Comma(t.Rows), formatTime(*t.KeptUntil)} },
}

func tablesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tables",
		Short: "List the tables, with their sizes and health",
		Long: `QUEUED counts commits that wait for a flush, BACKLOG the small files that wait for compaction, and PARKED the jobs
that failed too often. ADMISSION is open, or slow or stopped while the backlog throttles writers.`,
		Example: "  weir tables\n  weir tables --json | jq -r .location",
	}
	deleted := cmd.Flags().Bool("deleted", false, "list those that weir undelete can bring back")
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, _ []string) error {
		if *deleted {
			return deletedColumns.print(out, listTables(ctx, conn, true), "No table can be undeleted.")
		}
		return tableColumns.print(out, listTables(ctx, conn, false), "There are no tables. weir put TABLE FOLDER makes one from Parquet files.")
	})
}

func listTables(ctx context.Context, conn *api.Conn, deleted bool) iter.Seq2[api.Table, error] {
	return paged(func(cursor *string) ([]api.Table, *string, error) {
		page, err := api.Value(conn.ListTablesWithResponse(ctx, &api.ListTablesParams{Cursor: cursor, Deleted: &deleted}))
		return page.Tables, page.NextCursor, err
	})
}
