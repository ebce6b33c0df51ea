package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
)

func deleteCommand() *cobra.Command {
	var purge bool
	cmd := &cobra.Command{
		Use:   "delete TABLE",
		Short: "Delete a table",
		Long: `Its data files and Delta log stay, and weir undelete brings it back for removedFileSeconds, a day by default.
Once a new table has its name, readers of the old path fail.`,
		Example: "  weir delete events",
	}
	cmd.Flags().BoolVar(&purge, "purge", false, "delete it for good, and with retention.deleteFiles its objects too")
	confirm := needsConfirmation(cmd)
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		t, err := api.Value(conn.GetTableWithResponse(ctx, args[0]))
		if err != nil {
			return err
		}
		question, outcome := "Delete %s, with %s?", "Deleted %s. Its files stay at %s"
		if !purge {
			outcome = "Deleted %s; weir undelete brings it back for as long as weir tables --deleted shows. Its files stay at %s"
		}
		if purge && *t.Retention.DeleteFiles {
			question, outcome = "Delete %s and its objects for good, with %s?", "Deleted %s, with its objects at %s"
		}
		if err := confirm.ask(question, t.Name, counted(t.Rows, "row")); err != nil {
			return err
		}
		err = api.Check(conn.DeleteTableWithResponse(ctx, t.Name, func(_ context.Context, r *http.Request) error {
			r.URL.RawQuery = "purge=" + strconv.FormatBool(purge)
			return nil
		}))
		if err != nil {
			return err
		}
		return printOne(out, t, fmt.Sprintf(outcome, t.Name, printable(t.Location)))
	})
}

func undeleteCommand() *cobra.Command {
	return onServer(&cobra.Command{
		Use:     "undelete TABLE",
		Short:   "Bring back the newest deleted table of a name",
		Example: "  weir undelete events",
	}, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		t, err := api.Value(conn.UndeleteTableWithResponse(ctx, args[0]))
		if err != nil {
			return err
		}
		return printOne(out, t, fmt.Sprintf("%s is back, with %s in %s.", t.Name, counted(t.Rows, "row"), counted(t.Files, "file")))
	})
}

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "release TABLE",
		Short:   "Hand a table over to other Delta writers, for good",
		Long:    "Weir stops taking commits, applies those that it has accepted, publishes the table as a plain Delta table, and forgets it.",
		Example: "  weir release events",
	}
	confirm := needsConfirmation(cmd)
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		if err := confirm.ask("Release %s? Weir cannot take it back.", args[0]); err != nil {
			return err
		}
		released, err := api.Value(conn.ReleaseTableWithResponse(ctx, args[0]))
		if err != nil {
			return err
		}
		sentence := "It is now a plain Delta table at " + printable(released.Location)
		if released.IcebergMetadata != "" {
			sentence += "\nIts last Iceberg metadata is " + printable(released.IcebergMetadata)
		}
		return printOne(out, released, sentence)
	})
}
