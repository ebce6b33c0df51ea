package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
)

const columnsHelp = `A column is NAME:TYPE, with ! at the end if it is never null. The types are boolean, byte, short, integer, long, float,
double, decimal(P,S), string, binary, date, timestamp, timestamp_ntz, time, uuid and fixed(N);
a nested one is given as its JSON.`

const setUsage = "a setting, as in compaction.minFiles=20; may be repeated"

func createCommand() *cobra.Command {
	var partitionBy, key, sets []string
	var sequenceBy string
	cmd := &cobra.Command{
		Use:   "create TABLE [COLUMN...]",
		Short: "Create a table",
		Long:  columnsHelp,
		Example: `  weir create clicks at:timestamp page:string --partition-by 'day(at)' --set ingest.unknownFields=ignore
  weir create users id:long mail:string lsn:long --key id --sequence-by lsn`,
	}
	cmd.Flags().StringArrayVar(&partitionBy, "partition-by", nil, partitionByUsage)
	cmd.Flags().StringArrayVar(&key, "key", nil, "the columns by which a row replaces another, with commas between")
	cmd.Flags().StringVar(&sequenceBy, "sequence-by", "", "a column by which a row never replaces a newer one")
	cmd.Flags().StringArrayVar(&sets, "set", nil, setUsage)
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, args []string) error {
		columns, err := parseColumns(args[1:])
		if err != nil {
			return err
		}
		settings := settingTree{"partitionBy": leaf(splitList(partitionBy)), "key": leaf(splitList(key)), "sequenceBy": leaf(sequenceBy)}
		if columns != nil {
			settings["schema"] = leaf(columns)
		}
		body, err := settings.with(sets)
		if err != nil {
			return err
		}
		created, err := api.Value(conn.CreateTableWithBodyWithResponse(ctx, args[0], "application/json", body))
		if err != nil {
			return err
		}
		return printOne(out, created, fmt.Sprintf("The table %s is at %s", created.Name, printable(created.Location)))
	})
}

func parseColumns(args []string) (columns []api.Column, err error) {
	for _, arg := range args {
		name, kind, found := strings.Cut(arg, ":")
		if !found {
			return nil, fmt.Errorf("a column must look like page:string, not %q", arg)
		}
		kind, required := strings.CutSuffix(kind, "!")
		column := api.Column{Name: name, Type: jsonOrText(kind)}
		if required {
			column.Nullable = new(false)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// settingTree is a JSON object whose members are objects like it, or values.
type settingTree map[string]json.Marshaler

func (t settingTree) MarshalJSON() ([]byte, error) { return json.Marshal(map[string]json.Marshaler(t)) }

func leaf[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value) // the command's own values always encode
	return encoded
}

func jsonOrText(text string) json.RawMessage {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return leaf(text)
}

// with adds the values of --set, and returns the body of a request.
func (t settingTree) with(sets []string) (io.Reader, error) {
	for _, set := range sets {
		path, value, found := strings.Cut(set, "=")
		if !found {
			return nil, fmt.Errorf("--set must look like compaction.minFiles=20, not %q", set)
		}
		t.put(path, jsonOrText(value))
	}
	return bytes.NewReader(leaf(t)), nil
}

func (t settingTree) put(path string, value json.RawMessage) {
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		t[name] = value
		return
	}
	inner, exists := t[name].(settingTree)
	if !exists {
		inner = settingTree{}
		t[name] = inner
	}
	inner.put(rest, value)
}
