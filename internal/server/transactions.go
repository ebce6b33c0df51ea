package server

import (
	"context"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/service/cleanup"
	"github.com/weir/weir/internal/service/deletes"
	"github.com/weir/weir/internal/service/erasure"
	"github.com/weir/weir/internal/service/jobs"
	"github.com/weir/weir/internal/service/publish"
	"github.com/weir/weir/internal/service/repair"
	"github.com/weir/weir/internal/service/stages"
	"github.com/weir/weir/internal/service/tables"
	"github.com/weir/weir/internal/service/undo"
	"github.com/weir/weir/internal/source/restcatalog"
	"github.com/weir/weir/storage/postgres"
	"github.com/weir/weir/storage/postgres/pgtx"
)

// Each service names what it needs of a transaction. These hand it Postgres's, and have the compiler check that it fits.

func commitTx(tx *pgtx.Tx) transact.Tx { return tx }

func deletesTx(tx *pgtx.Tx) deletes.Tx { return tx }

func jobsTx(tx *pgtx.Tx) jobs.Tx { return tx }

func stagesTx(tx *pgtx.Tx) stages.Tx { return tx }

func undoTx(tx *pgtx.Tx) undo.Tx { return tx }

func erasureTx(tx *pgtx.Tx) erasure.Tx { return tx }

func cleanupTx(tx *pgtx.Tx) cleanup.Tx { return tx }

func tablesTx(tx *pgtx.Tx) tables.Tx { return tx }

func catalogTx(tx *pgtx.Tx) restcatalog.Tx { return tx }

func publishTx(tx *pgtx.Tx) publish.Tx { return tx }

func direct[Tx transact.DirectTx](s *Services, narrow func(*pgtx.Tx) Tx) transact.Direct[Tx] {
	return transact.Direct[Tx]{Operation: s.Transactions, Gate: tablegate.ChangerFor(s.gate, narrow)}
}

func planWithin(ctx context.Context, tx transact.Tx) error { return jobs.PlanWithin(ctx, tx) }

func (s Stores) changeStage(ctx context.Context, id string, decide func(stages.StageTx) error) (*staging.Stage, error) {
	return s.DB.ChangeStage(ctx, id, func(tx *postgres.StageTx) error { return decide(tx) })
}

func (s Stores) createTable(ctx context.Context, name, definition string, choose tables.Chooser, first transact.First) (*table.Table, string, error) {
	return s.DB.CreateTable(ctx, name, definition, func(others postgres.Creation) (*table.Table, error) { return choose(others) }, first)
}

func (s Stores) changeForRepair(ctx context.Context, tableID string, need tablestate.Need, decide func(repair.Tx) error) (*tablestate.State, error) {
	return s.DB.HeadRows().Change(ctx, tableID, need, func(tx *pgtx.Tx) error { return decide(tx) })
}
