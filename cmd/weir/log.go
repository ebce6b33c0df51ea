package main

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
)

const recentVersions = 20

var logColumns = columns[api.LogEntry]{
	[]string{"VERSION", "TIME", "COMMITS", "COMPACTIONS", "ROWS", "ADDED", "REMOVED", "CHANGED", "FIRST COMMIT", "BY"},
	func(entry api.LogEntry) []string {
		var jobs, rows, added, removed, changed int64
		var first string
		names := map[string]bool{}
		for i, commit := range entry.Commits {
			if i == 0 {
				first = commit.ID
			}
			if commit.Kind == string(txlog.Compacting) {
				jobs++
			} else if commit.By != "" {
				names[commit.By] = true
			}
			rows += newRows(commit)
			added += int64(len(commit.Added))
			removed += int64(len(commit.Removed))
			changed += int64(len(commit.Changed))
		}
		return []string{
			strconv.FormatInt(entry.Version, 10), formatTime(entry.CommittedAt), humanize.Comma(int64(len(entry.Commits)) - jobs),
			humanize.Comma(jobs), humanize.Comma(rows), humanize.Comma(added), humanize.Comma(removed), humanize.Comma(changed),
			first, strings.Join(slices.Sorted(maps.Keys(names)), ","),
		}
	},
}

// newRows leaves out those that compaction, an undo or the writing of sent rows only moves.
func newRows(commit api.AppliedCommit) (rows int64) {
	if commit.Rows > 0 || commit.Job != nil || commit.Undo != nil || commit.RowsOf != nil {
		return commit.Rows
	}
	for _, file := range commit.Added {
		rows += file.Rows
	}
	return rows
}

func logCommand() *cobra.Command {
	var reader logReader
	cmd := &cobra.Command{
		Use:   "log TABLE",
		Short: "Show a table's latest versions, or follow them",
		Long: `Prints one line for each version, oldest first: how many commits and compactions it holds, how many rows they
brought, and how many files were added, removed, and had rows deleted. --json has every commit and path.`,
		Example: "  weir log events\n  weir log events --follow\n  weir log events --after 0 --json",
	}
	cmd.Flags().BoolVarP(&reader.follow, "follow", "f", false, "keep printing new versions until Ctrl-C")
	cmd.Flags().Int64Var(&reader.after, "after", 0, "start after this version (default: the last 20 versions)")
	cmd.Flags().StringVar(&reader.by, "by", "", "only commits that came with the token of this name")
	cmd.Flags().StringVar(&reader.idPrefix, "id-prefix", "", "only commits whose ids start with this")
	cmd.Flags().String("since", "", "in place of --after: a time such as 2026-01-01T10:00:00Z, or a local one as it is shown here")
	cmd.MarkFlagsMutuallyExclusive("after", "since")
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		head, err := api.Value(conn.GetTableWithResponse(ctx, args[0]))
		if err != nil {
			return err
		}
		if reader.since, err = timeFlag(cmd, "since"); err != nil {
			return err
		}
		reader.skipTrimmed = !cmd.Flags().Changed("after") && reader.since == nil
		if reader.skipTrimmed {
			reader.after = max(0, head.Version-recentVersions)
		} else if reader.after < 0 {
			return errors.New("--after must be 0 or more")
		}
		if reader.skipTrimmed && reader.after > 0 && reader.by+reader.idPrefix != "" {
			cmd.PrintErrf("Looking from version %d on. To look further back, give --since or --after.\n", reader.after+1)
		}
		err = logColumns.print(out, reader.entries(ctx, conn, head, out.flush), "There are no versions to show.")
		if reader.follow && ctx.Err() != nil {
			return nil
		}
		return err
	})
}

type logReader struct {
	after  int64
	follow bool
	// since stands for after until the first entry has come.
	since        *time.Time
	by, idPrefix string
	// skipTrimmed lets the start move past versions that the log no longer has.
	skipTrimmed bool
}

// entries yields the log up to head, or without end. It calls idle before each request, which may wait.
func (r logReader) entries(ctx context.Context, conn *api.Conn, head api.Table, idle func() error) iter.Seq2[api.LogEntry, error] {
	return func(yield func(api.LogEntry, error) bool) {
		for r.follow || r.after < head.Version {
			var page api.LogPage
			err := idle()
			if err == nil {
				page, err = api.Value(conn.ReadLogWithResponse(ctx, head.Name, r.params()))
			}
			if r.skipTrimmed && r.after < head.Version && api.ErrorCode(err) == string(fault.VersionExpired) {
				r.after++
				continue
			}
			if err != nil {
				yield(api.LogEntry{}, err)
				return
			}
			if len(page.Entries) == 0 && !r.follow {
				return
			}
			for _, entry := range page.Entries {
				r.after, r.since, r.skipTrimmed = entry.Version, nil, false
				isFilteredOut := len(entry.Commits) == 0 && r.by+r.idPrefix != ""
				if !isFilteredOut && !yield(entry, nil) {
					return
				}
			}
		}
	}
}

func (r logReader) params() *api.ReadLogParams {
	params := &api.ReadLogParams{Since: r.since, By: &r.by, IDPrefix: &r.idPrefix}
	if r.since == nil {
		params.After = &r.after
	}
	if !r.follow {
		params.Wait = new(api.Wait(0))
	}
	return params
}
