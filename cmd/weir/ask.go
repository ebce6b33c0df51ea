package main

import (
	"bufio"
	"context"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
)

const (
	// askRetryTimeout outlasts the restart of a replica or a store.
	askRetryTimeout   = 30 * time.Second
	completionTimeout = 2 * time.Second
)

// question is the body of a command that asks a server something and prints the answer.
type question func(ctx context.Context, conn *api.Conn, out *printer, args []string) error

// onServer gives a command its flags, a client, and the completion of its TABLE and STAGE arguments.
func onServer(cmd *cobra.Command, ask question) *cobra.Command {
	var client clientFlags
	out := &printer{}
	client.add(cmd.Flags())
	cmd.Flags().BoolVar(&out.json, "json", false, "print the API's JSON, one object a line")
	names := strings.Fields(cmd.Use)[1:]
	cmd.Args = cobra.NoArgs
	if strings.HasSuffix(cmd.Use, "...]") {
		names = names[:1]
		cmd.Args = func(cmd *cobra.Command, args []string) error { return needs(names...)(cmd, args[:min(1, len(args))]) }
	} else if len(names) > 0 {
		cmd.Args = needs(names...)
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		// Completion skips the hook that reads variables.
		if len(args) >= len(names) || readVariables(cmd.Flags()) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeName(cmd.Context(), client, args), cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkServer(cmd.Context(), client); err != nil {
			return err
		}
		conn, err := client.connect(api.WithPatience(askRetryTimeout),
			reportRetries(func(cause error) { cmd.PrintErrln("Waiting for the server:", cause) }))
		if err != nil {
			return err
		}
		defer conn.Close()
		out.to = bufio.NewWriter(cmd.OutOrStdout())
		out.notes = cmd.ErrOrStderr()
		err = ask(cmd.Context(), conn, out, args)
		flushErr := out.flush()
		if err != nil {
			return err
		}
		return flushErr
	}
	return cmd
}

// completeName suggests the tables, or after a table its stages. A shell has no place for errors.
func completeName(ctx context.Context, client clientFlags, args []string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	conn, err := client.connect(api.WithPatience(0))
	if err != nil {
		return nil
	}
	defer conn.Close()
	if len(args) > 0 {
		for stage, err := range allStages(ctx, conn, args[0]) {
			if err == nil {
				names = append(names, stage.Name)
			}
		}
		return names
	}
	for table, err := range listTables(ctx, conn, false) {
		if err == nil {
			names = append(names, table.Name)
		}
	}
	return names
}

// paged yields the items of every page of a list. An error is the last thing yielded.
func paged[T any](page func(cursor *string) (items []T, next *string, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var cursor *string
		for {
			items, next, err := page(cursor)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			cursor = next
			if cursor == nil || *cursor == "" {
				return
			}
		}
	}
}

// checkServer fails fast if no server answers, for a command that would otherwise wait for one.
func checkServer(ctx context.Context, client clientFlags) error {
	conn, err := client.connect(api.WithPatience(time.Second))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = api.Value(conn.GetHealthWithResponse(ctx))
	return err
}
