package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
)

func statusCommand() *cobra.Command {
	return onServer(&cobra.Command{
		Use:     "status TABLE",
		Short:   "Show a table's size, columns and health",
		Example: "  weir status events\n  weir status events --json | jq .retention",
	}, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		t, err := api.Value(conn.GetTableWithResponse(ctx, args[0]))
		if err != nil {
			return err
		}
		if out.json {
			return printOne(out, t, "")
		}
		for _, line := range describeStatus(t) {
			if err := out.row(line...); err != nil {
				return err
			}
		}
		return nil
	})
}

func describeStatus(t api.Table) [][]string {
	columns := make([]string, len(t.Schema))
	for i, column := range t.Schema {
		columns[i] = column.Name + ":" + strings.Trim(string(leaf(column.Type)), `"`)
	}
	lines := [][]string{
		{"Location", t.Location},
		{"Columns", strings.Join(columns, " ")},
		{"Partitions", strings.Join(t.PartitionBy, ", ")},
		{"Size", fmt.Sprintf("%s in %s, %s, at version %d", counted(t.Rows, "row"), counted(t.Files, "file"), formatBytes(t.Bytes), t.Version)},
		{"Queue", fmt.Sprintf("%s, the oldest for %.0f s", counted(t.Queued, "commit"), t.OldestQueuedSeconds)},
		{"Admission", fmt.Sprintf("%s, with a backlog of %s", t.Admission, counted(t.Backlog, "small file"))},
	}
	if t.SequenceBy != "" {
		lines = append(lines, []string{"Key", strings.Join(t.Key, ", ") + ", in sequence by " + t.SequenceBy})
	} else if t.Key != nil {
		lines = append(lines, []string{"Key", strings.Join(t.Key, ", ")})
	}
	if t.UnwrittenRows > 0 {
		lines = append(lines, []string{"Unwritten", fmt.Sprintf("%s, the oldest for %.1f s", counted(t.UnwrittenRows, "row"), t.OldestUnwrittenSeconds)})
	}
	if t.Schema != nil {
		lines = append(lines, []string{"Delta log", counted(t.Version-t.PublishedVersion, "version") + " behind"})
	}
	if len(t.DeltaFeatures) > 0 {
		lines = append(lines, []string{"Delta readers", "need " + strings.Join(t.DeltaFeatures, " and ")})
	}
	for _, field := range slices.Sorted(maps.Keys(t.Rescued)) {
		lines = append(lines, []string{"Rescued", fmt.Sprintf("%s of %q", counted(t.Rescued[field], "value"), field)})
	}
	for _, name := range slices.Sorted(maps.Keys(t.Tags)) {
		lines = append(lines, []string{"Tag", fmt.Sprintf("%q keeps version %d", name, t.Tags[name])})
	}
	for _, group := range slices.Sorted(maps.Keys(t.QueuedJobs)) {
		lines = append(lines, []string{"Jobs", fmt.Sprintf("%d waiting in the group %s, for weir compactor --group %[2]s", t.QueuedJobs[group], group)})
	}
	if t.ParkedJobs > 0 {
		lines = append(lines, []string{"Jobs", fmt.Sprintf("%d parked; see weir jobs %s --state parked", t.ParkedJobs, t.Name)})
	}
	if t.Quarantined != nil && *t.Quarantined > 0 {
		lines = append(lines, []string{"Quarantine", counted(*t.Quarantined, "file") + ", which may break readers; see weir quarantine " + t.Name})
	}
	if t.LastError != "" {
		lines = append(lines, []string{"Error", t.LastError})
	}
	return lines
}
