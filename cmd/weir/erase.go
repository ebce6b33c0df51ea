package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/erasing"
	"github.com/weir/weir/internal/support/loop"
)

var erasureColumns = columns[api.Erasure]{
	[]string{"ID", "ASKED", "COLUMNS", "STATE", "ROWS", "FILES", "STATISTICS", "DETAIL"},
	func(e api.Erasure) []string {
		return []string{e.ID, formatTime(e.CreatedAt), strings.Join(e.Columns, ","), e.State, humanize.Comma(e.Rows), humanize.Comma(e.Files), boundsOf(e), e.Detail}
	},
}

func boundsOf(e api.Erasure) string {
	switch {
	case e.BoundsGone:
		return "gone"
	case e.BoundsUntil == nil:
		return ""
	}
	return "until " + formatTime(*e.BoundsUntil)
}

func eraseCommand() *cobra.Command {
	var where []string
	var grace int64
	var detach bool
	cmd := &cobra.Command{
		Use:   "erase TABLE",
		Short: "Erase chosen rows from a table and from its past, for good",
		Long: `A row is erased if each named column has one of its values. A compactor must be running. The command ends once no reader of
the newest version sees the rows; their old files go after the grace period. weir erasures shows how far it has come.`,
		Example: "  weir erase orders --where mail=ann@example.com --where mail=bob@example.com",
	}
	cmd.Flags().StringArrayVar(&where, "where", nil, "COLUMN=VALUE; repeat it for more")
	cmd.Flags().Int64Var(&grace, "grace-seconds", 3600, "how long readers have before the old files go, and stages before they are dropped")
	cmd.Flags().BoolVar(&detach, "detach", false, "do not wait")
	_ = cmd.MarkFlagRequired("where") // it exists
	confirm := needsConfirmation(cmd)
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		request := api.ErasureRequest{Where: map[string][]json.RawMessage{}, GraceSeconds: &grace}
		for _, condition := range where {
			column, text, found := strings.Cut(condition, "=")
			if !found || text == "" {
				return errors.New("--where must look like COLUMN=VALUE, with a value")
			}
			value, _ := json.Marshal(text) // a string always encodes
			request.Where[column] = append(request.Where[column], value)
		}
		by := strings.Join(slices.Sorted(maps.Keys(request.Where)), " and ")
		if err := confirm.ask("Erase the rows of %s with that %s? Nothing can bring them back.", args[0], by); err != nil {
			return err
		}
		e, err := conn.Erase(ctx, args[0], request)
		if err == nil && !detach {
			e, err = awaitHidden(ctx, conn, e)
		}
		switch {
		case err != nil:
			return err
		case e.State == string(erasing.Failed):
			return fmt.Errorf("the erasure %s has failed: %s", e.ID, e.Detail)
		case e.State != string(erasing.Running) && e.Files == 0:
			return printOne(out, e, fmt.Sprintf("No row of %s matches. Values must be equal, in case too, and each needs its own --where. "+
				"The erasure %s still looks through the table's past.", e.Table, e.ID))
		case e.State == string(erasing.Running):
			return printOne(out, e, fmt.Sprintf("Started the erasure %s.", e.ID))
		}
		return printOne(out, e, fmt.Sprintf("The erasure %s has taken %s out of %s. Older copies go from %s, and statistics may stay %s.", e.ID,
			counted(e.Rows, "row"), counted(e.Files, "file"), formatTime(e.HiddenAt.Add(time.Duration(grace)*time.Second)), boundsOf(e)))
	})
}

// awaitHidden says what a slow erasure is waiting for.
func awaitHidden(ctx context.Context, conn *api.Conn, e api.Erasure) (_ api.Erasure, err error) {
	start, said := time.Now(), ""
	for err == nil && e.State == string(erasing.Running) {
		if time.Since(start) > 3*time.Second && e.Detail != said {
			slog.Info(e.Detail, "erasure", e.ID)
			said = e.Detail
		}
		if !loop.Sleep(ctx, 200*time.Millisecond) {
			return e, fmt.Errorf("the erasure %s goes on by itself: %w", e.ID, ctx.Err())
		}
		e, err = api.Value(conn.GetErasureWithResponse(ctx, e.Table, e.ID))
	}
	return e, err
}

func erasuresCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "erasures TABLE", Short: "List a table's erasures, and how far each has come", Example: "  weir erasures orders"}
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		return erasureColumns.print(out, paged(func(cursor *string) ([]api.Erasure, *string, error) {
			page, err := api.Value(conn.ListErasuresWithResponse(ctx, args[0], &api.ListErasuresParams{Cursor: cursor}))
			return page.Erasures, page.NextCursor, err
		}), "Nothing has been erased.")
	})
}
