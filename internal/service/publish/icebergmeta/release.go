package icebergmeta

import (
	"context"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/table"
)

// Finish writes the last metadata of a table that has been released. It does nothing for any other.
func (p *Publisher) Finish(ctx context.Context, tableID string) error {
	row, err := p.DB.Publication(ctx, tableID, publication)
	if err != nil || !row.Released || row.Drained || iceberg.CheckPartitions(row.Table) != nil {
		return err
	}
	_, err = p.catchUp(ctx, tableID)
	return err
}

// Last returns a released table, and the URL of its last metadata if it has any.
func (p *Publisher) Last(ctx context.Context, tableID string) (*table.Table, string, error) {
	pass, err := p.open(ctx, tableID)
	if err != nil {
		return nil, "", err
	}
	if pass.Metadata == "" {
		return pass.table, "", nil
	}
	return pass.table, pass.folder().Join(pass.Metadata).String(), nil
}
