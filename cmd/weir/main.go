// Command weir is Weir's server, compactor and command line.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "weir:", advise(err))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "weir",
		Short: "Conflict-free commits and steady compaction for Parquet tables on object storage",
		Long: `Weir lets any number of writers send rows, Parquet files or Iceberg commits to one table without conflicts, keeps the
table compacted, and publishes it as Delta and as Iceberg.

Every flag but --yes has a variable: --postgres-url is WEIR_POSTGRES_URL.`,
		Example: `  weir dev                     start a server, a compactor and their stores on this machine
  weir put events ./parquet    upload and commit a folder`,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := readVariables(cmd.Flags()); err != nil {
				return err
			}
			return setUpLog(cmd)
		},
	}
	root.SetOut(os.Stdout)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.PersistentFlags().String("log-format", "text", "text or json")
	root.PersistentFlags().String("log-level", "info", "debug, info, warn or error")
	root.AddCommand(serveCommand(), devCommand(), compactorCommand(), putCommand(), verifyCommand(), rebuildCommand(), rewindCommand(), rejectCommand())
	root.AddCommand(consumeCommand(), healthCommand(), doctorCommand(), headCommand(), whoamiCommand())
	root.AddCommand(tablesCommand(), filesCommand(), logCommand(), jobsCommand(), compactCommand(), stageCommand(), versionCommand())
	root.AddCommand(createCommand(), alterCommand(), statusCommand(), removeCommand(), quarantineCommand())
	root.AddCommand(deleteCommand(), undeleteCommand(), restoreCommand(), revertCommand(), releaseCommand(), eraseCommand(), erasuresCommand())
	return root
}
