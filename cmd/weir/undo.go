package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
)

// undoer is what weir restore and weir revert share.
type undoer struct {
	confirm *confirmation
	id      string
	dryRun  bool
}

func newUndoer(cmd *cobra.Command) *undoer {
	u := &undoer{confirm: needsConfirmation(cmd)}
	cmd.Flags().BoolVar(&u.dryRun, "dry-run", false, "only count the rows, commits and files")
	cmd.Flags().StringVar(&u.id, "id", "", "the commit's id, with which running it again changes nothing (default: a new one)")
	return u
}

// run shows a dry run before it asks. send is then given the version that the dry run saw.
func (u *undoer) run(out *printer, send func(id string, dryRun bool, seen *int64) (api.Receipt, error)) error {
	id := cmp.Or(u.id, "undo-"+rand.Text())
	var seen *int64
	if u.dryRun || u.confirm.wanted() {
		plan, err := send(id, true, nil)
		if err != nil {
			return err
		}
		sentence := fmt.Sprintf("Would remove %s and bring back %s%s.%s", counted(*plan.Removed, "file"), counted(*plan.Added, "file"), changedIn(plan), rowsIn(plan))
		if u.dryRun {
			return printOne(out, plan, sentence)
		}
		if err := u.confirm.ask("%s Go on?", sentence); err != nil {
			return err
		}
		seen = &plan.Version
	}
	done, err := send(id, false, seen)
	if err != nil {
		return err
	}
	return printOne(out, done, fmt.Sprintf("Removed %s and brought back %s%s, in version %d.%s",
		counted(*done.Removed, "file"), counted(*done.Added, "file"), changedIn(done), done.Version, rowsIn(done)))
}

// rowsIn is a sentence on the rows, commits and writers, as far as the server has counted them.
func rowsIn(undo api.Receipt) string {
	switch {
	case undo.RowsRemoved == nil:
		return ""
	case undo.Commits != nil && *undo.Commits == 0:
		return " No commit matches."
	}
	text := fmt.Sprintf(" That is %s out and %d back", counted(*undo.RowsRemoved, "row"), *undo.RowsRestored)
	if undo.Commits != nil {
		text += ", for " + counted(*undo.Commits, "commit")
	}
	if undo.Writers != nil {
		text += " by " + printable(strings.Join(undo.Writers, ", "))
	}
	if *undo.RowsRemoved > 0 && *undo.RowsRestored > 0 {
		text += ". Rows that only move between files count on both sides"
	}
	return text + "."
}

func changedIn(undo api.Receipt) string {
	if undo.Changed == 0 {
		return ""
	}
	return ", with the deletes undone in " + counted(undo.Changed, "more file")
}

func restoreCommand() *cobra.Command {
	var version, ifVersion int64
	cmd := &cobra.Command{
		Use:     "restore TABLE",
		Short:   "Make a table what it was at an earlier version or time",
		Long:    "It takes everyone's later commits with it; weir revert takes only those that you choose. Offsets stay.",
		Example: "  weir restore events --to-version 41\n  weir restore events --to-time 2026-01-01T10:00:00Z --dry-run",
	}
	cmd.Flags().Int64Var(&version, "to-version", 0, "the version, as weir log shows it")
	cmd.Flags().String("to-time", "", "a time such as 2026-01-01T10:00:00Z, or a local one as weir log shows it")
	cmd.Flags().Int64Var(&ifVersion, "if-version", 0, "refuse if anyone has committed after this version (default: the one that it asks about)")
	cmd.MarkFlagsOneRequired("to-version", "to-time")
	cmd.MarkFlagsMutuallyExclusive("to-version", "to-time")
	u := newUndoer(cmd)
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		at, err := timeFlag(cmd, "to-time")
		if err != nil {
			return err
		}
		request := api.Restore{At: at}
		if at == nil {
			request.Version = &version
		}
		var given *int64
		if cmd.Flags().Changed("if-version") {
			given = &ifVersion
		}
		return u.run(out, func(id string, dryRun bool, seen *int64) (api.Receipt, error) {
			request.ID, request.DryRun, request.IfVersion = id, dryRun, cmp.Or(given, seen)
			return api.Value(conn.RestoreTableWithResponse(ctx, args[0], request))
		})
	})
}

// timeFlag returns nil for a flag that was not given.
func timeFlag(cmd *cobra.Command, name string) (*time.Time, error) {
	flag := cmd.Flags().Lookup(name)
	if !flag.Changed {
		return nil, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime} {
		at, err := time.ParseInLocation(layout, flag.Value.String(), time.Local)
		if err != nil {
			continue
		}
		// weir log shows whole seconds, and a commit that it shows at this second is meant too.
		if name == "to-time" && !strings.Contains(flag.Value.String(), ".") {
			at = at.Add(time.Second - time.Microsecond)
		}
		return &at, nil
	}
	return nil, fmt.Errorf("--%s must look like 2026-01-01T10:00:00Z or '2026-01-01 10:00:00', not %q", name, flag.Value)
}

func revertCommand() *cobra.Command {
	var request api.Revert
	cmd := &cobra.Command{
		Use:   "revert TABLE",
		Short: "Take chosen commits out of a table, and keep all others",
		Long: `Stop the writer first: what it still has queued lands afterwards. The files that compaction has merged with its
files come back. If that cannot be done exactly, nothing changes, and the commit in the way is named.`,
		Example: "  weir revert events --from-version 42 --by checkout --dry-run\n  weir revert events --from-version 42 --to-version 42",
	}
	flags := cmd.Flags()
	flags.Int64Var(&request.FromVersion, "from-version", 0, "the first version to look at")
	flags.Int64Var(&request.ToVersion, "to-version", 0, "the last one (default: the newest)")
	flags.StringVar(&request.By, "by", "", "only commits that came with the token of this name")
	flags.StringVar(&request.IDPrefix, "id-prefix", "", "only commits whose ids start with this")
	flags.String("from-time", "", "in place of --from-version: a time such as 2026-01-01T10:00:00Z, or a local one as weir log shows it")
	flags.String("to-time", "", "in place of --to-version")
	cmd.MarkFlagsOneRequired("from-version", "from-time")
	cmd.MarkFlagsMutuallyExclusive("from-version", "from-time")
	cmd.MarkFlagsMutuallyExclusive("to-version", "to-time")
	u := newUndoer(cmd)
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) (err error) {
		if request.FromTime, err = timeFlag(cmd, "from-time"); err != nil {
			return err
		}
		if request.ToTime, err = timeFlag(cmd, "to-time"); err != nil {
			return err
		}
		isOpen := request.ToVersion == 0 && (request.ToTime == nil || request.ToTime.After(time.Now()))
		// An id must come with the same request each time, so its range cannot be closed for it.
		if isOpen && u.id != "" && !u.dryRun && u.confirm.wanted() {
			return errors.New("with --id, give --to-version too, or commits that come while it asks would be reverted unseen")
		}
		return u.run(out, func(id string, dryRun bool, seen *int64) (api.Receipt, error) {
			request.ID, request.DryRun = id, dryRun
			// What is reverted is what was shown.
			if seen != nil && isOpen {
				request.ToVersion, request.ToTime = *seen, nil
			}
			return api.Value(conn.RevertCommitsWithResponse(ctx, args[0], request))
		})
	})
}
