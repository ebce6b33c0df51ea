package put

import (
	"context"
	"fmt"
	"path"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/objectkey"
	"github.com/weir/weir/internal/core/table"
)

// readTable fetches the table. For a missing one it sets just enough to check paths against.
func (p *put) readTable(ctx context.Context) error {
	reply, err := p.Client.GetTableWithResponse(ctx, p.Table)
	found, err := api.Value(reply, err)
	if api.ErrorCode(err) == string(fault.TableNotFound) {
		p.table = table.Table{Location: objectkey.DefaultLocation("", p.Table)}
		if p.adopted != nil {
			p.table.Location = *p.adopted
		}
		return nil
	}
	if err != nil {
		return err
	}
	// The API shows the table's id only in this prefix.
	p.table = table.Table{ID: path.Base(path.Dir(path.Clean(found.TransactionPrefix)))}
	p.exists = true
	p.table.Version = found.Version
	p.table.Files = found.Files
	if err := json.Unmarshal(reply.Body, &p.table.Settings); err != nil {
		return fmt.Errorf("reading the table's settings: %w", err)
	}
	p.table.Location, err = table.ParseLocation(found.Location)
	return err
}

// opaque reports whether the table takes files as they are, whatever their columns.
func (p *put) opaque() bool { return p.exists && p.table.Schema == nil }

// prepareTable checks the files against the table, then creates it or appends the columns that it lacks.
func (p *put) prepareTable(ctx context.Context, files []*file) error {
	for {
		next, err := fit(p.table, p.exists, files)
		if err != nil {
			return err
		}
		existed := p.exists
		known := len(p.table.Schema)
		if existed && len(next.Schema) == known {
			return nil
		}
		err = p.saveTable(ctx, next.Settings)
		if err == nil {
			return nil
		}
		// Another writer may have created or extended the table first.
		if p.readTable(ctx) != nil || p.exists == existed && len(p.table.Schema) == known {
			return err
		}
		if p.adopted != nil && p.table.Location != next.Location {
			return err
		}
	}
}

func (p *put) saveTable(ctx context.Context, settings table.Settings) error {
	columns := make([]api.Column, len(settings.Schema))
	for i, column := range settings.Schema {
		columns[i] = api.Column{Name: column.Name, Type: column.Type}
	}
	body := api.TableSettings{Schema: &columns}
	if p.exists {
		var added []string
		for _, column := range settings.Schema[len(p.table.Schema):] {
			added = append(added, column.Name)
		}
		if err := api.Check(p.Client.UpdateTableWithResponse(ctx, p.Table, body)); err != nil {
			return fmt.Errorf("adding the columns %q to the table: %w", added, err)
		}
		p.result.NewColumns = added
		return nil
	}
	if len(settings.PartitionBy) > 0 {
		body.PartitionBy = &settings.PartitionBy
	}
	if p.adopted != nil {
		body.Location = new(p.adopted.String())
	}
	if err := api.Check(p.Client.CreateTableWithResponse(ctx, p.Table, body)); err != nil {
		return fmt.Errorf("creating the table: %w", err)
	}
	p.result.Created = true
	return nil
}
