package main

import (
	"context"
	"iter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
)

var fileColumns = columns[api.File]{
	[]string{"ROWS", "SIZE", "PATH"},
	func(f api.File) []string {
		return []string{humanize.Comma(f.Rows - f.DeletedRows), formatBytes(f.Size), f.Path}
	},
}

func filesCommand() *cobra.Command {
	var listing fileListing
	var at int64
	cmd := &cobra.Command{
		Use:   "files TABLE",
		Short: "List a table's live files",
		Long:  "Lists the files of one version in order of path. A past version can be listed for the table's removedFileSeconds.",
		Example: `  weir files events
  weir files events --prefix day=2026-01-01/ --urls
  weir files events --at-version 42 --json`,
	}
	onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		params := &api.ListFilesParams{Prefix: &listing.prefix, DeletionVectors: new(!listing.urls)}
		if cmd.Flags().Changed("at-version") {
			params.Version = &at
		}
		return listing.print(ctx, conn, out, args[0], conn.Files(ctx, args[0], params))
	})
	cmd.Flags().Int64Var(&at, "at-version", 0, "the version to list (default: the newest)")
	listing.addFlags(cmd)
	return cmd
}

// fileListing is what the listings of tables and of stages share.
type fileListing struct {
	prefix string
	urls   bool
}

func (l *fileListing) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&l.prefix, "prefix", "", "only paths that start with this")
	cmd.Flags().BoolVar(&l.urls, "urls", false, "print s3:// URLs, one a line, for DuckDB or Polars")
	cmd.MarkFlagsMutuallyExclusive("urls", "json")
}

func (l *fileListing) print(ctx context.Context, conn *api.Conn, out *printer, tableName string, files iter.Seq2[api.File, error]) error {
	if !l.urls {
		return fileColumns.print(out, files, "There are no files to list.")
	}
	table, err := api.Value(conn.GetTableWithResponse(ctx, tableName))
	if err != nil {
		return err
	}
	for file, err := range files {
		if err == nil {
			err = out.row(table.Location + file.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
