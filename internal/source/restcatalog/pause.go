package restcatalog

import (
	"context"
	"slices"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/plan"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/auth"
)

// This file keeps compaction away from the files that a writer is about to replace.

// Report is what a client tells of a scan or a commit.
type Report struct {
	Columns []string `json:"projected-field-names"`
}

// Reported looks for the scan with which Spark starts to rewrite files, which asks for each row's file. Weir never sees the commit
// of one that loses to compaction, since Spark finds that out by itself.
func (s *Service) Reported(ctx context.Context, access auth.Access, name string, report Report) {
	if !slices.Contains(report.Columns, "_file") || access.Check(auth.Writer, name) != nil {
		return
	}
	t, err := s.Read.KnownTable(ctx, name)
	if err == nil {
		// Jobs under way go on, or frequent statements would keep a long one from ever ending.
		s.pauseCompaction(ctx, t, func(tx Tx) error {
			plan.Pause(tx.State(), nil)
			return nil
		})
	}
}

// pauseCompaction reports no failure, since the writer then merely has worse odds.
func (s *Service) pauseCompaction(ctx context.Context, t *table.Table, pause func(Tx) error) {
	if plan.MayPause(t) {
		_, _ = s.Gate.Change(ctx, t.ID, tablestate.Need{}, pause)
	}
}
