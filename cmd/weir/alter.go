package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
)

// lockedOut names the Delta readers that are known to lack a feature.
var lockedOut = map[string]string{
	table.MappingFeature:  "Polars, delta-rs (but for its QueryBuilder) and DuckDB 1.5 (which reads wrong nulls, with no error, from files that engines or weir put add)",
	table.WideningFeature: "Polars, delta-rs and Trino 434",
}

// shapeFlags are the changes of weir alter, which apply in this order.
type shapeFlags struct {
	drop, rename, widen, nullable []string
	partitionBy                   string
}

func alterCommand() *cobra.Command {
	var sets []string
	var shape shapeFlags
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "alter TABLE [COLUMN...]",
		Short: "Change a table's columns, partitioning or settings",
		Long: `Drops, renames, widens and appends columns, in that order, and then changes the partitioning: all or none.
Settings come last, so --set delta.features=auto, which a rename needs, takes a run of its own.
A dot leads into a struct, unless a column has the whole name.
It says first which Delta readers a change locks out, and waits if compactors must rewrite files for it.

` + columnsHelp,
		Example: `  weir alter clicks referrer:string
  weir alter clicks --rename user=user_id --drop address.zip --widen count=long
  weir alter clicks --partition-by 'hour(at)'
  weir alter clicks --set retention.expire.partition=at_day --set retention.expire.afterSeconds=2592000`,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&sets, "set", nil, setUsage)
	flags.StringArrayVar(&shape.drop, "drop", nil, "a column to drop")
	flags.StringArrayVar(&shape.rename, "rename", nil, "a column and its new name, as OLD=NEW")
	flags.StringArrayVar(&shape.widen, "widen", nil, "a column and its wider type, as COLUMN=TYPE")
	flags.StringArrayVar(&shape.nullable, "nullable", nil, "a column that may have nulls from now on")
	flags.StringVar(&shape.partitionBy, "partition-by", "", "the partitioning of new files, with commas; empty for none")
	flags.BoolVar(&dryRun, "dry-run", false, "only check the changes of columns and partitioning")
	confirm := needsConfirmation(cmd)
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		t, err := api.Value(conn.GetTableWithResponse(ctx, args[0]))
		if err != nil {
			return err
		}
		changes, err := shape.changes(t, args[1:], flags.Changed("partition-by"))
		switch {
		case err != nil:
			return err
		case len(changes)+len(sets) == 0:
			return errors.New("give a column to append, another change such as --rename, or --set")
		case dryRun && sets != nil:
			return errors.New("--dry-run does not go with --set")
		case changes != nil:
			t, err = changeShape(ctx, conn, confirm, t, api.Alteration{Changes: changes, DryRun: dryRun})
		}
		if err == nil && sets != nil {
			t, err = changeSettings(ctx, conn, confirm, t, sets)
			if err != nil && changes != nil {
				cmd.PrintErrln("The columns and partitioning were changed, but not the settings.")
			}
		}
		switch {
		case err != nil:
			return err
		case dryRun:
			return printOne(out, t, "The changes can be made. Nothing was changed.")
		}
		return printOne(out, t, "Changed "+t.Name+".")
	})
}

func (f shapeFlags) changes(t api.Table, added []string, repartitions bool) (changes []api.ShapeChange, err error) {
	pathOf := func(name string) *api.FieldPath {
		inStruct := func(c api.Column) bool { return strings.HasPrefix(strings.ToLower(name), strings.ToLower(c.Name)+".") }
		if slices.ContainsFunc(t.Schema, inStruct) && !slices.ContainsFunc(t.Schema, func(c api.Column) bool { return c.Name == name }) {
			return new(strings.Split(name, "."))
		}
		return &api.FieldPath{name}
	}
	for _, name := range f.drop {
		changes = append(changes, api.ShapeChange{Drop: pathOf(name)})
	}
	for i, pair := range slices.Concat(f.rename, f.widen) {
		name, to, found := strings.Cut(pair, "=")
		change := api.ShapeChange{Widen: pathOf(name), To: to}
		if i < len(f.rename) {
			change.Rename, change.Widen = change.Widen, nil
		}
		if !found || to == "" {
			return nil, fmt.Errorf("--rename and --widen must look like user=user_id and count=long, not %q", pair)
		}
		changes = append(changes, change)
	}
	for _, name := range f.nullable {
		changes = append(changes, api.ShapeChange{Nullable: pathOf(name)})
	}
	columns, err := parseColumns(added)
	for _, column := range columns {
		if column.Nullable != nil {
			return nil, fmt.Errorf("the column %q must be nullable, since older files lack it", column.Name)
		}
		changes = append(changes, api.ShapeChange{Add: &api.NewField{Name: *pathOf(column.Name), Type: column.Type}})
	}
	if repartitions {
		changes = append(changes, api.ShapeChange{PartitionBy: new(append([]string{}, splitList([]string{f.partitionBy})...))})
	}
	return changes, err
}

func changeSettings(ctx context.Context, conn *api.Conn, confirm *confirmation, t api.Table, sets []string) (api.Table, error) {
	settings := settingTree{}
	body, err := settings.with(sets)
	if err == nil && settings["retention"] != nil {
		err = confirm.ask("Retention can delete rows and files of %s. Change it?", t.Name)
	}
	if err != nil {
		return t, err
	}
	return api.Value(conn.UpdateTableWithBodyWithResponse(ctx, t.Name, "application/json", body))
}

// changeShape first tries the changes out, to say what they cost.
func changeShape(ctx context.Context, conn *api.Conn, confirm *confirmation, t api.Table, request api.Alteration) (api.Table, error) {
	next, err := api.Value(conn.AlterTableWithResponse(ctx, t.Name, api.Alteration{Changes: request.Changes, DryRun: true}))
	if err != nil {
		return t, err
	}
	asks := slices.ContainsFunc(request.Changes, func(c api.ShapeChange) bool { return c.Drop != nil })
	for _, feature := range next.DeltaFeatures {
		if lockedOut[feature] != "" && !slices.Contains(t.DeltaFeatures, feature) {
			confirm.cmd.PrintErrf("Delta's readers will need the feature %s for good. That locks out %s; they can still read the table as Iceberg.\n", feature, lockedOut[feature])
			asks = true
		}
	}
	if request.DryRun {
		return next, nil
	}
	if asks {
		if err := confirm.ask("This cannot be undone. Change %s?", t.Name); err != nil {
			return t, err
		}
	}
	request.ID = "alter-" + ident.FreshID()
	for said := ""; ; {
		next, err = api.Value(conn.AlterTableWithResponse(ctx, t.Name, request))
		if api.ErrorCode(err) != string(fault.Rewriting) {
			return next, err
		}
		if err.Error() != said {
			said = err.Error()
			confirm.cmd.PrintErrln("Waiting:", said)
		}
		if !loop.Sleep(ctx, time.Second) {
			return t, err
		}
	}
}
