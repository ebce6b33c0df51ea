package consumer

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/records"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// sampleRecords decide the columns of a new table, and are how many bad ones show that the format is wrong.
const sampleRecords = 1000

// createTable goes by the topic's first records, and waits for one if there is none.
func (c *consumer) createTable(ctx context.Context) error {
	c.Log.Info("reading the topic to create the table", "topic", c.Topic, "table", c.Table)
	client, err := c.connect(kgo.ConsumeTopics(c.Topic))
	if err != nil {
		return err
	}
	defer client.Close()
	for bad := 0; ; {
		fetches := client.PollRecords(ctx, sampleRecords)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("fetching records: %w", err)
		}
		var sample []event
		for record := range fetches.RecordsAll() {
			e, err := c.decode(ctx, record)
			if err == nil && e.fault == nil && e.hasRow() && e.Op != packed.Truncate {
				e.key, err = c.readKey(ctx, record)
				sample = append(sample, e)
			}
			if err != nil {
				return err
			}
			if e.fault != nil && sample == nil {
				if bad == 0 {
					c.Log.Warn("waiting for a record that can be read", "format", c.Format, "reason", e.fault)
				}
				bad++
			}
			if bad == sampleRecords {
				return stopf("none of the topic's first %d records can be read as %s: %w", bad, c.Format, e.fault)
			}
		}
		if sample != nil {
			return c.createFor(ctx, sample)
		}
	}
}

func (c *consumer) createFor(ctx context.Context, sample []event) error {
	first := sample[0]
	_, notAChange := records.ReadChange(first.Row)
	if notAChange == nil && c.Format != Debezium && bytes.Contains(first.Row.JSON, []byte(`"source"`)) {
		return stopf("the topic has Debezium's changes: give --format debezium, or to keep them as they are, create the table yourself")
	}
	wanted := settings{Schema: slices.Clone(first.Row.Shape.Columns())}
	wanted.Ingest.UnknownFields = string(table.Add)
	if wanted.Schema == nil {
		wanted.Schema = inferColumns(sample)
	}
	if c.Format == Debezium {
		wanted.Key = first.key.Names()
	}
	if wanted.Key != nil && first.Position.LastCommit > 0 {
		wanted.Schema, wanted.SequenceBy = append(wanted.Schema, schema.Field{Name: positionColumn, Type: schema.Named("string")}), positionColumn
	}
	if wanted.Schema == nil {
		wanted.Schema = schema.Schema{{Name: table.RescuedColumn, Type: schema.Named("string")}}
	}
	body, err := json.Marshal(wanted)
	if err == nil {
		err = api.Check(c.Client.CreateTableWithBodyWithResponse(ctx, c.Table, api.FormatJSON, bytes.NewReader(body)))
	}
	code := api.ErrorCode(err)
	switch {
	case code == string(fault.InvalidRequest):
		return stopf("no table can be made for the topic's first record, so create it yourself: %w", err)
	case err != nil && code != string(fault.TableExists): // another consumer has been first
		return fmt.Errorf("creating the table: %w", err)
	}
	return nil
}

// inferColumns gives the types that the server would.
func inferColumns(sample []event) schema.Schema {
	const maxColumns = 1000
	var lines []byte
	for _, e := range sample {
		lines = append(e.Row.AppendTo(lines), '\n')
	}
	found, _ := rows.DecodeEvents(lines, nil, rows.Options{MaxBytes: len(lines)}, maxColumns, func([]byte) error { return nil }) // the server adds what is missed
	return slices.DeleteFunc(found.Found, func(f schema.Field) bool { return f.Name == table.RescuedColumn })
}
