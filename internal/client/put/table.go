package put

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// readTable fetches the table. For a missing one it sets just enough to check paths against.
func (p *put) readTable(ctx context.Context) error {
	reply, err := p.Client.GetTableWithResponse(ctx, p.Table)
	found, err := api.Value(reply, err)
	if api.ErrorCode(err) == string(fault.TableNotFound) {
		p.table = table.Table{Settings: table.DefaultSettings(), Location: objectkey.DefaultLocation("", ident.ShortName(p.Table))}
		p.table.PartitionBy = p.PartitionBy
		if p.adopting {
			p.table.Location = *p.remote
		}
		return nil
	}
	if err != nil {
		return err
	}
	// The API shows the table's id only in this prefix.
	p.table = table.Table{Settings: table.DefaultSettings(), ID: path.Base(path.Dir(path.Clean(found.TransactionPrefix)))}
	p.exists = true
	p.table.Version = found.Version
	p.table.Files = found.Files
	if err := json.Unmarshal(reply.Body, &p.table.Settings); err != nil {
		return fmt.Errorf("reading the table's settings: %w", err)
	}
	p.table.Schema = p.table.Schema.WithIDs(found.FieldIDs)
	asked := table.Settings{Schema: p.table.Schema, PartitionBy: p.PartitionBy}
	if p.PartitionBy != nil && !slices.Equal(asked.PartitionFields(), p.table.PartitionFields()) {
		return fmt.Errorf("the table %q is partitioned by %q: leave out --partition-by, or change that with weir alter", p.Table, p.table.PartitionBy)
	}
	p.table.Schemas.LastFieldID, p.table.Schemas.PhysicalNames = found.LastFieldID, found.PhysicalNames
	for id, spec := range found.PartitionSpecs {
		p.table.Specs = append(p.table.Specs, table.NamedSpec(p.table.Schema, spec.PartitionBy, spec.Names, spec.SourceIDs))
		if slices.Equal(spec.PartitionBy, p.table.PartitionBy) {
			p.table.SpecID = id
		}
	}
	p.table.Location, err = objectkey.ParseLocation(found.Location)
	return err
}

// numbered gives new fields the ids that the server will give them.
func (p *put) numbered(columns schema.Schema) schema.Schema {
	if !p.exists {
		return columns.WithIDs(nil)
	}
	return p.table.Schema.Extend(columns, max(p.table.Schemas.LastFieldID, p.table.Schema.MaxID())).Schema
}

// opaque reports whether the table takes files as they are, whatever their columns.
func (p *put) opaque() bool { return p.exists && p.table.Schema == nil }

// prepareTable fits the files to the table, and then creates it or appends the columns that it lacks.
func (p *put) prepareTable(ctx context.Context, files []*file) error {
	for {
		next, err := fit(p.table, p.exists, p.source, files)
		if err != nil {
			return err
		}
		added := newFields(next.Schema, "")
		if p.exists && added != nil && p.NoNewColumns {
			return fmt.Errorf("the files have columns that the table lacks, and --no-new-columns forbids appending them: %q", added)
		}
		next.Schema = p.numbered(next.Schema)
		if err := p.convert(ctx, &next, files); err != nil {
			return err
		}
		before, existed := p.table, p.exists
		if !existed {
			err = p.createTable(ctx, next.Settings)
		} else if added != nil {
			err = p.appendColumns(ctx, next.Schema, added)
		}
		if err == nil {
			for _, f := range files {
				f.Stats = []byte(f.info.StatsIn(next.Schema, next.PartitionColumns()))
			}
			p.noteUnbounded(files)
			return nil
		}
		// Another writer may have created or extended the table first.
		if p.readTable(ctx) != nil || p.exists == existed && len(p.table.Schema.IDs()) == len(before.Schema.IDs()) {
			return err
		}
		if p.adopting && p.table.Location != next.Location {
			return err
		}
	}
}

func (p *put) createTable(ctx context.Context, settings table.Settings) error {
	body := api.TableSettings{Schema: columnsOf(settings.Schema)}
	if len(settings.PartitionBy) > 0 {
		body.PartitionBy = &settings.PartitionBy
	}
	if p.adopting {
		body.Location = new(p.remote.String())
		body.Compaction = &api.CompactionSettings{Enabled: &p.Compact}
	}
	created, err := api.Value(p.Client.CreateTableWithResponse(ctx, p.Table, body))
	if err != nil {
		return fmt.Errorf("creating the table: %w", err)
	}
	p.result.Created = true
	if p.isText {
		p.result.Inferred = settings.Schema
	}
	if p.adopting && !p.Compact {
		p.note("Compaction is off: its outputs would lie beside their inputs, and those who read %s as plain files would see rows twice. "+
			"Once all read it as Delta, run this command again with --compact.", p.remote)
	}
	if !strings.HasSuffix(created.Location, "/"+p.table.Location.Key) {
		p.note("The table lies at %s, since its usual place is not free: readers of that place will not find these rows.", created.Location)
	}
	p.table.Location, err = objectkey.ParseLocation(created.Location)
	return err
}

func (p *put) appendColumns(ctx context.Context, columns schema.Schema, added []string) error {
	p.note("Appending columns to the table %s: %q.", p.Table, added)
	updated, err := api.Value(p.Client.UpdateTableWithResponse(ctx, p.Table, api.TableSettings{Schema: columnsOf(columns)}))
	if err != nil {
		return fmt.Errorf("adding the columns %q to the table: %w", added, err)
	}
	p.result.NewColumns = added
	if updated.FieldIDs != nil && !slices.Equal(updated.FieldIDs, columns.IDs()) {
		return errors.New("another writer has changed the table's columns meanwhile")
	}
	return nil
}

// startCompaction does what --compact asks, for a table that an earlier run has made.
func (p *put) startCompaction(ctx context.Context) error {
	if !p.Compact || p.table.Compaction.Enabled {
		return nil
	}
	settings := api.TableSettings{Compaction: &api.CompactionSettings{Enabled: &p.Compact}}
	if err := api.Check(p.Client.UpdateTableWithResponse(ctx, p.Table, settings)); err != nil {
		return fmt.Errorf("turning compaction on: %w", err)
	}
	p.note("Compaction is now on.")
	return nil
}

func columnsOf(fields schema.Schema) *[]api.Column {
	columns := make([]api.Column, len(fields))
	for i, field := range fields {
		columns[i] = api.Column{Name: field.Name, Type: field.Type}
		if field.Required {
			columns[i].Nullable = new(false)
		}
	}
	return &columns
}
