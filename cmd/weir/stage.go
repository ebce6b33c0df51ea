package main

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
)

var stageColumns = columns[api.Stage]{
	[]string{"NAME", "STATE", "BASE VERSION", "EXPIRES", "HOLDS"},
	func(stage api.Stage) []string {
		held := []string{"all partitions"}
		if stage.Partitions != nil {
			held = nil
			for _, partition := range *stage.Partitions {
				held = append(held, formatPartition(partition))
			}
		}
		return []string{stage.Name, stage.State, strconv.FormatInt(stage.BaseVersion, 10), formatTime(stage.ExpiresAt), strings.Join(held, ", ")}
	},
}

var diffColumns = columns[api.Difference]{
	[]string{"CHANGE", "PATH"},
	func(change api.Difference) []string { return []string{change.Type, change.Path} },
}

func stageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stage",
		Short: "Collect changes out of readers' sight, audit them, and publish them at once",
		Example: `  weir stage open events backfill --partition day=2026-01-01
  weir put events ./fixed --stage backfill
  weir stage diff events backfill
  weir stage publish events backfill`,
		// Without these two, a mistyped subcommand would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(listStagesCommand(), openStageCommand(), stageFilesCommand(), diffStageCommand(), publishStageCommand(), dropStageCommand())
	return cmd
}

func listStagesCommand() *cobra.Command {
	return onServer(&cobra.Command{
		Use:     "list TABLE",
		Short:   "List a table's stages",
		Example: "  weir stage list events",
	}, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		return stageColumns.print(out, allStages(ctx, conn, args[0]), "There are no stages. weir stage open TABLE STAGE opens one.")
	})
}

func allStages(ctx context.Context, conn *api.Conn, table string) iter.Seq2[api.Stage, error] {
	return paged(func(cursor *string) ([]api.Stage, *string, error) {
		page, err := api.Value(conn.ListStagesWithResponse(ctx, table, &api.ListStagesParams{Cursor: cursor}))
		return page.Stages, page.NextCursor, err
	})
}

func openStageCommand() *cobra.Command {
	var partitions []string
	var ttl time.Duration
	cmd := &cobra.Command{
		Use:   "open TABLE STAGE",
		Short: "Open a stage on the table's newest version",
		Long: `Holds the table's files, or those of the given partitions, back from compaction until the stage is published,
dropped or expires. Only held or staged files can be removed in it.`,
		Example: "  weir stage open events backfill --partition day=2026-01-01 --ttl 2h",
	}
	cmd.Flags().StringArrayVar(&partitions, "partition", nil, "a partition to hold, as COLUMN=VALUE/COLUMN=VALUE; may be repeated (default: all)")
	cmd.Flags().Var(seconds{&ttl}, "ttl", "how long after its last change the stage is dropped (default: a day)")
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		var settings api.StageSettings
		var held []api.Partition
		for _, text := range partitions {
			partition, err := parsePartition(text)
			if err != nil {
				return err
			}
			held = append(held, partition)
		}
		if held != nil {
			settings.Partitions = &held
		}
		if ttl != 0 {
			settings.TTLSeconds = new(int64(ttl.Seconds()))
		}
		stage, err := api.Value(conn.OpenStageWithResponse(ctx, args[0], args[1], settings))
		if err != nil {
			return err
		}
		return printOne(out, stage, fmt.Sprintf("The stage %s is open on version %d of %s.", stage.Name, stage.BaseVersion, stage.Table))
	})
}

func stageFilesCommand() *cobra.Command {
	var listing fileListing
	cmd := onServer(&cobra.Command{
		Use:   "files TABLE STAGE",
		Short: "List the base version's files with the stage's changes",
		Example: `  weir stage files events backfill
  weir stage files events backfill --prefix day=2026-01-01/ --urls > audit.txt`,
	}, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		return listing.print(ctx, conn, out, args[0], paged(func(cursor *string) ([]api.File, *string, error) {
			params := &api.ListStageFilesParams{Prefix: &listing.prefix, Cursor: cursor, DeletionVectors: new(!listing.urls)}
			page, err := api.Value(conn.ListStageFilesWithResponse(ctx, args[0], args[1], params))
			return page.Files, page.NextCursor, err
		}))
	})
	listing.addFlags(cmd)
	return cmd
}

func diffStageCommand() *cobra.Command {
	return onServer(&cobra.Command{
		Use:     "diff TABLE STAGE",
		Short:   "Show what publishing would add and remove",
		Example: "  weir stage diff events backfill",
	}, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		return diffColumns.print(out, paged(func(cursor *string) ([]api.Difference, *string, error) {
			page, err := api.Value(conn.DiffStageWithResponse(ctx, args[0], args[1], &api.DiffStageParams{Cursor: cursor}))
			return page.Changes, page.NextCursor, err
		}), "The stage changes nothing.")
	})
}

func publishStageCommand() *cobra.Command {
	return onServer(&cobra.Command{
		Use:   "publish TABLE STAGE",
		Short: "Commit the stage's changes as one version",
		Long: `Appends that have reached the table meanwhile stay. It is rejected only if a user has removed or added one of the
stage's paths. It is safe to run again: every repeat gets the same answer.`,
		Example: "  weir stage publish events backfill",
	}, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		receipt, err := api.Value(conn.PublishStageWithResponse(ctx, args[0], args[1]))
		if err != nil {
			return err
		}
		if receipt.Version == 0 {
			return printOne(out, receipt, fmt.Sprintf("Published %s, which changed nothing.", args[1]))
		}
		return printOne(out, receipt, fmt.Sprintf("Published %s as version %d of %s.", args[1], receipt.Version, args[0]))
	})
}

func dropStageCommand() *cobra.Command {
	return onServer(&cobra.Command{
		Use:     "drop TABLE STAGE",
		Short:   "Forget a stage's changes, and let its files be compacted again",
		Example: "  weir stage drop events backfill",
	}, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		if err := api.Check(conn.DropStageWithResponse(ctx, args[0], args[1])); err != nil {
			return err
		}
		return printOne(out, map[string]string{"table": args[0], "name": args[1]}, fmt.Sprintf("Dropped %s.", args[1]))
	})
}
