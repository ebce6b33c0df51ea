package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/plan"
	"github.com/weir/weir/internal/rules/tablestate"
)

const maxAmplification = 4

func (b *bench) amplification(context.Context) (rows []report.Row, err error) {
	files := pick(b, 100_000, 5_000)
	// The pace matters, because files older than maxAgeSeconds are merged in smaller groups.
	for _, gap := range []time.Duration{time.Second, 5 * time.Minute} {
		s := newSimulation()
		for n := range files {
			if err := s.arrive(n, gap); err != nil {
				return nil, err
			}
		}
		ratio := float64(s.rewritten) / float64(s.Bytes)
		rows = append(rows, report.Row{
			Work:   fmt.Sprintf("Bytes rewritten per byte added: %s files of 100 KB, one every %g s, default settings", report.Count(files), gap.Seconds()),
			Target: fmt.Sprintf("at most %d", maxAmplification), Met: ratio <= maxAmplification,
			Measured: fmt.Sprintf("%.2f, leaving %s files", ratio, report.Count(s.Files)),
		})
	}
	return rows, nil
}

// simulation is a table in memory whose jobs finish at once. That rewrites the most, as no backlog widens a job.
type simulation struct {
	*tablestate.State
	rewritten int64
}

func newSimulation() *simulation {
	return &simulation{State: tablestate.New(&table.Table{ID: ident.NewID(), Settings: table.DefaultSettings()}, time.Now())}
}

// arrive lets time pass, with the planning that falls due in it, and then commits one file.
func (s *simulation) arrive(n int, gap time.Duration) error {
	arrival := s.Now.Add(gap)
	if err := s.compactUntil(arrival); err != nil {
		return err
	}
	s.Now = arrival
	file := datafile.File{Path: strconv.Itoa(n), Size: load.FileBytes, Rows: load.FileRows}
	if err := s.commit(file, nil); err != nil {
		return err
	}
	return s.compactUntil(arrival)
}

func (s *simulation) compactUntil(end time.Time) error {
	for counts := s.CountsOf(datafile.Partition(nil).Key()); !counts.PlanAt.IsZero() && !counts.PlanAt.After(end); {
		s.Now = counts.PlanAt
		plan.Partition(s.State, counts, s.freeFiles())
		for id, job := range s.Jobs {
			if err := s.finish(job); err != nil {
				return err
			}
			delete(s.Jobs, id)
		}
	}
	return nil
}

// freeFiles does in memory what the planner's query does.
func (s *simulation) freeFiles() (free []*datafile.Live) {
	for _, file := range s.Live {
		if file.Job == "" && file.Size < s.Compaction.SmallBytes() {
			free = append(free, file)
		}
	}
	slices.SortFunc(free, func(a, b *datafile.Live) int { return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.Path, b.Path)) })
	return free
}

func (s *simulation) finish(job *compaction.Job) error {
	lifecycle.Grant(s.State, job, "simulation", "token")
	output := datafile.File{Path: compaction.OutputPrefix(s.Table, job) + "0.parquet"}
	for _, input := range job.Inputs {
		output.Size += input.Size
		output.Rows += input.Rows
	}
	s.rewritten += output.Size
	return s.commit(output, &compaction.JobRef{ID: job.ID, Token: job.Token})
}

func (s *simulation) commit(file datafile.File, job *compaction.JobRef) error {
	receipt := judge.Batch(s.State, txlog.Entry{}, []txlog.Commit{{ID: file.Path, Change: txlog.Change{Add: []datafile.File{file}, Job: job}}})[0]
	if receipt.Failed() {
		return receipt.Error
	}
	s.Settle()
	return nil
}
