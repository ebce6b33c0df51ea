package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
)

func removeCommand() *cobra.Command {
	var partitions []string
	cmd := &cobra.Command{
		Use:     "remove TABLE [PATH...]",
		Short:   "Remove files or partitions from a table, in one commit",
		Long:    "weir revert takes it back, for as long as the table keeps removed files.",
		Example: "  weir remove events day=2026-01-01/a.parquet\n  weir remove events --partition day=2026-01-01",
	}
	cmd.Flags().StringArrayVar(&partitions, "partition", nil, "a partition, as COLUMN=VALUE/COLUMN=VALUE; may be repeated")
	confirm := needsConfirmation(cmd)
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		commit := api.Commit{Remove: args[1:]}
		for _, text := range partitions {
			partition, err := parsePartition(text)
			if err != nil {
				return err
			}
			commit.RemovePartitions = append(commit.RemovePartitions, partition)
		}
		if len(commit.Remove)+len(partitions) == 0 {
			return errors.New("give a path, or --partition")
		}
		var counts []string
		if len(commit.Remove) > 0 {
			counts = append(counts, counted(len(commit.Remove), "file"))
		}
		if len(partitions) > 0 {
			counts = append(counts, counted(len(partitions), "partition"))
		}
		what := strings.Join(counts, " and ")
		if err := confirm.ask("Remove %s from %s?", what, args[0]); err != nil {
			return err
		}
		return commitRemoval(ctx, conn, out, args[0], commit, what)
	})
}

func commitRemoval(ctx context.Context, conn *api.Conn, out *printer, tableName string, commit api.Commit, what string) error {
	receipt, err := conn.CommitAndWait(ctx, tableName, commit)
	if err != nil {
		return err
	}
	return printOne(out, receipt, fmt.Sprintf("Removed %s in version %d.", what, receipt.Version))
}
