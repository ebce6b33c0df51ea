package put

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
)

// maxBatchBytes leaves room in a request for all but the files.
const maxBatchBytes = table.MaxBodyBytes - 1<<10

// uploadAndCommit handles one batch of files after the other, so that an interruption loses little.
func (p *put) uploadAndCommit(ctx context.Context, files []*file) error {
	for _, batch := range split(files, table.MaxItems, maxBatchBytes, encodedBytes) {
		if !p.adopting {
			if err := p.upload(ctx, batch); err != nil {
				return err
			}
		}
		version, err := p.commit(ctx, batch)
		if err != nil {
			return fmt.Errorf("committing: %w", err)
		}
		p.count(batch, version)
	}
	return nil
}

// commit returns the version that added the files. Its id is a fresh one: with an id made from the files, a run after
// the user has removed them would be given the old verdict.
func (p *put) commit(ctx context.Context, files []*file) (version int64, err error) {
	commit := api.Commit{ID: "put-" + ident.FreshID()}
	for _, f := range files {
		commit.Add = append(commit.Add, f.File)
		commit.Offsets = append(commit.Offsets, f.offsets...)
	}
	if p.Stage != "" {
		return 0, p.stage(ctx, commit.Add)
	}
	receipt, err := p.Client.CommitAndWait(ctx, p.Table, commit)
	if api.ErrorCode(err) == string(fault.Reverted) {
		return 0, fmt.Errorf("the files landed, but have been taken out since: run this again to put them back: %w", err)
	}
	return receipt.Version, err
}

// stage adds the files to the stage, which it opens if it is missing. It sends no id, so that the server skips files
// which an earlier run has staged.
func (p *put) stage(ctx context.Context, adds []api.File) error {
	change := func() error {
		return api.Check(p.Client.ChangeStageWithResponse(ctx, p.Table, p.Stage, api.StageChange{Add: adds}))
	}
	err := change()
	if api.ErrorCode(err) != string(fault.StageNotFound) {
		return err
	}
	if err := api.Check(p.Client.OpenStageWithResponse(ctx, p.Table, p.Stage, api.StageSettings{})); err != nil {
		return err
	}
	return change()
}

func (p *put) count(batch []*file, version int64) {
	p.result.Version = version
	for _, f := range batch {
		f.done = true
		p.result.Files++
		p.result.Rows += f.Rows
		p.result.Bytes += f.Size
		if f.rewritten || f.extracted {
			p.result.Rewritten++
		}
	}
}

// skip counts the table's files that have f's rows.
func (p *put) skip(f *file, files int64) {
	f.done = true
	p.result.Skipped += files
}

func encodedBytes(f *file) int64 {
	encoded, _ := json.Marshal(f.File) // sending it reports the error
	moves, _ := json.Marshal(f.offsets)
	return int64(len(encoded) + len(",") + len(moves))
}

// split cuts files into runs within both limits. A file that is over maxBytes by itself is a run of its own.
func split(files []*file, maxFiles int, maxBytes int64, bytesOf func(*file) int64) [][]*file {
	var runs [][]*file
	var bytes int64
	for _, f := range files {
		size := bytesOf(f)
		bytes += size
		if runs == nil || len(runs[len(runs)-1]) == maxFiles || bytes > maxBytes {
			runs = append(runs, nil)
			bytes = size
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], f)
	}
	return runs
}
