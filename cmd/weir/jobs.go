package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
)

var jobColumns = columns[api.Job]{
	[]string{"ID", "CREATED", "STATE", "KIND", "GROUP", "PARTITION", "INPUTS", "SIZE", "ATTEMPT", "WORKER", "REASON"},
	func(job api.Job) []string {
		var bytes int64
		for _, input := range job.Inputs {
			bytes += input.Size
		}
		var last api.Attempt
		n := len(job.Attempts)
		if n > 0 {
			last = job.Attempts[n-1]
		}
		return []string{
			job.ID, formatTime(job.CreatedAt), job.State, job.Kind, job.Group, formatPartition(job.Partition),
			strconv.Itoa(len(job.Inputs)), formatBytes(bytes), strconv.FormatInt(job.Attempt, 10), last.Worker, last.Reason,
		}
	},
}

func jobsCommand() *cobra.Command {
	var state string
	var limit uint
	cmd := &cobra.Command{
		Use:     "jobs TABLE",
		Short:   "List a table's compaction jobs, newest first",
		Long:    "WORKER and REASON are those of a job's last attempt. --json has every attempt and input.",
		Example: "  weir jobs events\n  weir jobs events --state parked --limit 0",
	}
	cmd.Flags().StringVar(&state, "state", "", "only jobs that are queued, leased, finished, parked or cancelled")
	cmd.Flags().UintVar(&limit, "limit", 50, "the most jobs to list; 0 for all")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("state",
		cobra.FixedCompletions([]string{"queued", "leased", "finished", "parked", "cancelled"}, cobra.ShellCompDirectiveNoFileComp)))
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		const pageSize = 1000
		left := limit
		return jobColumns.print(out, paged(func(cursor *string) ([]api.Job, *string, error) {
			params := &api.ListJobsParams{State: &state, Cursor: cursor}
			if limit > 0 {
				params.Limit = new(int(min(left, pageSize)))
			}
			page, err := api.Value(conn.ListJobsWithResponse(ctx, args[0], params))
			left -= uint(len(page.Jobs))
			if limit > 0 && left == 0 {
				page.NextCursor = nil
			}
			return page.Jobs, page.NextCursor, err
		}), "There are no jobs to list.")
	})
}

func compactCommand() *cobra.Command {
	var partition string
	var request api.Compaction
	cmd := &cobra.Command{
		Use:   "compact TABLE",
		Short: "Plan jobs for all of a table's small files now",
		Long: `Plans jobs whatever the table's ratio and minFiles say, and prints the first of them. It does not wait for the
compactors: weir jobs shows how far they are. It needs an admin token.`,
		Example: "  weir compact events\n  weir compact events --partition day=2026-01-01",
	}
	cmd.Flags().StringVar(&partition, "partition", "", "only this partition, as COLUMN=VALUE/COLUMN=VALUE")
	cmd.Flags().BoolVar(&request.Rewrite, "rewrite", false, "after weir alter: rewrite files of any size into the table's present partitions and columns")
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		if partition != "" {
			only, err := parsePartition(partition)
			if err != nil {
				return err
			}
			request.Partition = &only
		}
		return jobColumns.print(out, paged(func(*string) ([]api.Job, *string, error) {
			reply, err := conn.CompactWithResponse(ctx, args[0], request)
			err = api.Check(reply, err)
			if err != nil || reply.JSON202 == nil {
				return nil, nil, err
			}
			shown, planned := len(reply.JSON202.Jobs), reply.JSON202.Planned
			if planned != nil && *planned > shown {
				cmd.PrintErrf("These are the first %d of %d jobs.\n", shown, *planned)
			}
			return reply.JSON202.Jobs, nil, nil
		}), "There is nothing to plan: no partition has two small files that are free of jobs and stages.")
	})
}
