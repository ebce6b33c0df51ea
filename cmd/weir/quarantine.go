package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/table"
)

const noneQuarantined = "No file is quarantined."

var quarantineColumns = columns[api.QuarantinedFile]{
	[]string{"PATH", "REASON"},
	func(f api.QuarantinedFile) []string { return []string{f.Path, f.Reason} },
}

func quarantineCommand() *cobra.Command {
	var release, check, remove bool
	cmd := &cobra.Command{
		Use:   "quarantine TABLE",
		Short: "List the files that a compactor could not read, and release or remove them",
		Long: `Such files are still in the table, and may break its readers. Put the right object in its place and release it,
or remove it and put its rows again.`,
		Example: "  weir quarantine events\n  weir quarantine events --remove",
	}
	cmd.Flags().BoolVar(&release, "release", false, "let compaction try them all again")
	cmd.Flags().BoolVar(&check, "check", false, "with --release: only those whose footers can be read now")
	cmd.Flags().BoolVar(&remove, "remove", false, "remove them all from the table")
	cmd.MarkFlagsMutuallyExclusive("release", "remove")
	confirm := needsConfirmation(cmd)
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		files := paged(func(cursor *string) ([]api.QuarantinedFile, *string, error) {
			page, err := api.Value(conn.ListQuarantineWithResponse(ctx, args[0], &api.ListQuarantineParams{Cursor: cursor}))
			return page.Files, page.NextCursor, err
		})
		switch {
		case check && !release:
			return errors.New("--check goes only with --release")
		case release:
			page, err := api.Value(conn.ReleaseQuarantineWithResponse(ctx, args[0], &api.ReleaseQuarantineParams{Check: &check}))
			if err != nil {
				return err
			}
			return printOne(out, page, fmt.Sprintf("Compaction will try %s again.", counted(len(page.Files), "file")))
		case !remove:
			return quarantineColumns.print(out, files, noneQuarantined)
		}
		var paths []string
		for file, err := range files {
			if err != nil {
				return err
			}
			paths = append(paths, file.Path)
		}
		if len(paths) == 0 {
			return quarantineColumns.print(out, files, noneQuarantined)
		}
		if err := confirm.ask("Remove %s from %s?", counted(len(paths), "quarantined file"), args[0]); err != nil {
			return err
		}
		for some := range slices.Chunk(paths, table.MaxItems/2) {
			if err := commitRemoval(ctx, conn, out, args[0], api.Commit{Remove: some}, counted(len(some), "file")); err != nil {
				return err
			}
		}
		return nil
	})
}
