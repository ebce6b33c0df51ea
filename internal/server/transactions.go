package server

import (
	"context"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/service/cleanup"
	"github.com/weir/weir/internal/service/jobs"
	"github.com/weir/weir/internal/service/publish"
	"github.com/weir/weir/internal/service/repair"
	"github.com/weir/weir/internal/service/restcatalog"
	"github.com/weir/weir/internal/service/stages"
	"github.com/weir/weir/internal/service/tables"
	"github.com/weir/weir/internal/service/undo"
	"github.com/weir/weir/storage/postgres"
)

// Each service names what it needs of a transaction. These hand it Postgres's, and have the compiler check that it fits.

func commitTx(tx *postgres.Tx) transact.Tx     { return tx }
func jobsTx(tx *postgres.Tx) jobs.Tx           { return tx }
func stagesTx(tx *postgres.Tx) stages.Tx       { return tx }
func undoTx(tx *postgres.Tx) undo.Tx           { return tx }
func cleanupTx(tx *postgres.Tx) cleanup.Tx     { return tx }
func tablesTx(tx *postgres.Tx) tables.Tx       { return tx }
func catalogTx(tx *postgres.Tx) restcatalog.Tx { return tx }
func publishTx(tx *postgres.Tx) publish.Tx     { return tx }

func direct[Tx transact.DirectTx](s *Services, narrow func(*postgres.Tx) Tx) transact.Direct[Tx] {
	return transact.Direct[Tx]{Operation: s.Transactions, Gate: catalog.ChangerFor(s.gate, narrow)}
}

func planWithin(ctx context.Context, tx transact.Tx) error { return jobs.PlanWithin(ctx, tx) }

func (s Stores) changeStage(ctx context.Context, id string, decide func(stages.StageTx) error) (*table.Stage, error) {
	return s.DB.ChangeStage(ctx, id, func(tx *postgres.StageTx) error { return decide(tx) })
}

func (s Stores) createTable(ctx context.Context, name, definition string, choose func(tables.Creation) (*table.Table, error)) (*table.Table, string, error) {
	return s.DB.CreateTable(ctx, name, definition, func(others postgres.Creation) (*table.Table, error) { return choose(others) })
}

func (s Stores) changeForRepair(ctx context.Context, tableID string, need table.Need, decide func(repair.Tx) error) (*table.State, error) {
	return s.DB.Change(ctx, tableID, need, func(tx *postgres.Tx) error { return decide(tx) })
}
