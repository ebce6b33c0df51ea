package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/weir/weir/api"
	"github.com/spf13/cobra"
)

func deleteCommand() *cobra.Command {
	var purge bool
	cmd := &cobra.Command{
		Use:     "delete TABLE",
		Short:   "Delete a table",
		Long:    "Its data files and Delta log stay. weir undelete brings it back for removedFileSeconds, a day by default.",
		Example: "  weir delete events",
	}
	cmd.Flags().BoolVar(&purge, "purge", false, "forget it at once, so that it cannot be undeleted")
	confirm := needsConfirmation(cmd)
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		t, err := api.Value(conn.GetTableWithResponse(ctx, args[0]))
		if err != nil {
			return err
		}
		if err := confirm.ask("Delete %s, with %s?", t.Name, counted(t.Rows, "row")); err != nil {
			return err
		}
		err = api.Check(conn.DeleteTableWithResponse(ctx, t.Name, func(_ context.Context, r *http.Request) error {
			r.URL.RawQuery = "purge=" + strconv.FormatBool(purge)
			return nil
		}))
		if err != nil {
			return err
		}
		return printOne(out, t, fmt.Sprintf("Deleted %s. Its files stay at %s", t.Name, printable(t.Location)))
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
		Long:    "Stop its writers first. Weir flushes its queue, publishes it as a plain Delta table, and forgets it.",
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
