package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/service/repair"
)

// onStores makes a command work on the stores themselves, with the flags of weir serve.
func onStores(cmd *cobra.Command, run func(stores repair.Stores, tableName string) error) *cobra.Command {
	var config server.StoreConfig
	storeFlags(cmd.Flags(), &config)
	cmd.Args = needs("TABLE")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		stores, err := server.OpenStores(cmd.Context(), config, slog.Default())
		if err != nil {
			return err
		}
		defer stores.Close()
		return run(stores.ForRepair(), cmd.Flags().Arg(0))
	}
	return cmd
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify TABLE",
		Short: "Check a table's snapshot, log, file rows and objects against each other",
		Long: `Replays the snapshot and the log, checks their digests and that every live object is as it was committed, and
compares the result with the file rows. A quarantined file is a fault. It changes nothing, and the table may be
in use. It reads the stores directly, with the flags or variables of weir serve.`,
		Example: "  . .weir/env && weir verify events",
	}
	var options repair.Options
	cmd.Flags().BoolVar(&options.Footers, "footers", false, "also open each live file, and hold it against its row and the schema")
	return onStores(cmd, func(stores repair.Stores, name string) error {
		options.Terminal = cmd.ErrOrStderr()
		report, err := repair.Verify(cmd.Context(), stores, name, options)
		if err != nil {
			return err
		}
		for _, fault := range report.Faults {
			cmd.Println(fault)
		}
		if report.FaultCount > 0 {
			return fmt.Errorf("version %d is not sound (faults: %d); weir rebuild restores rows and counts, and weir remove takes out bad files", report.Version, report.FaultCount)
		}
		cmd.Printf("%s is sound: version %d, %s\n", name, report.Version, counted(report.Files, "file"))
		return nil
	})
}

func rebuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebuild TABLE",
		Short: "Restore a table's file rows from its snapshot and log",
		Long: `Replaces the rows of live files, and the counts, with what the snapshot and the log give. Open jobs are cancelled
and quarantines lifted. Servers may keep running: the table's commits wait in its queue meanwhile.`,
		Example: "  . .weir/env && weir rebuild events",
	}
	return onStores(cmd, func(stores repair.Stores, name string) error {
		t, err := repair.Rebuild(cmd.Context(), stores, name, cmd.ErrOrStderr())
		if err == nil {
			cmd.Printf("rebuilt %s: version %d, %s\n", name, t.Version, counted(t.Files, "file"))
		}
		return err
	})
}

func rewindCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rewind",
		Short: "Take the tables' Delta logs back to a restored database",
		Long: `After Postgres has been restored from a backup, the Delta logs show commits that it no longer has. This deletes
those versions from every table's log. It also brings back the rows that were committed but not yet written at the
backup, from the files that they went into. Run it before the replicas start, with the flags or variables of weir serve.`,
		Example: "  . .weir/env && weir rewind",
	}
	confirm := needsConfirmation(cmd)
	onStores(cmd, func(stores repair.Stores, _ string) error {
		if err := confirm.ask("Delete every Delta version that is newer than this database?"); err != nil {
			return err
		}
		err := repair.Rewind(cmd.Context(), stores, func(name string, done repair.Rewound) {
			cmd.Printf("rewound %s: deleted %d versions and checkpoints, brought back %d unwritten rows\n", name, done.DeltaObjects, done.Rows)
		})
		if err == nil {
			cmd.Println("no Delta log is ahead of the database")
		}
		return err
	})
	cmd.Args = cobra.NoArgs
	return cmd
}

func rejectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reject TABLE ID",
		Short: "Reject a queued commit at which a table's flushing has stopped",
		Long: `When commit after commit fails inside Weir, flushing stops and the table's lastError names the first. If the
commit is at fault, and not Weir or its database, this rejects it for good, and flushing goes on. The count of
failures starts afresh, so the next two commits that fail may be rejected without asking. It works on the stores
directly, with the flags or variables of weir serve.`,
		Example: "  . .weir/env && weir reject events writer1-42",
	}
	onStores(cmd, func(stores repair.Stores, name string) error {
		id := cmd.Flags().Arg(1)
		err := repair.Reject(cmd.Context(), stores, name, id)
		if err == nil {
			cmd.Printf("rejected %s\n", id)
		}
		return err
	})
	cmd.Args = needs("TABLE", "ID")
	return cmd
}
