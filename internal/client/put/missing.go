package put

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/put/resume"
	"github.com/weir/weir/internal/model/fault"
)

// This file puts what the table lacks of the checked files.

// identify makes the keys of the --id, if there is one.
func (p *put) identify(ctx context.Context, files []*file) error {
	if p.ID == "" {
		return nil
	}
	if p.adopting {
		return errors.New("an adopted file keeps its path, which says whether it has been put: leave out --id")
	}
	hash := sha256.New()
	for _, f := range files {
		source, err := f.original.Open(ctx)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(hash, "%q %d\n", f.foundAt, f.original.Size)
		_, err = io.Copy(hash, interruptible{ctx, io.NewSectionReader(source, 0, f.original.Size)})
		if err := errors.Join(err, source.Close()); err != nil {
			return err
		}
	}
	p.id = resume.LoadID{ID: resume.KeyOf(p.ID), Input: resume.KeyOf(string(hash.Sum(nil)))}
	return nil
}

// putMissing starts over whenever another run, earlier or at the same time, turns out to have put some of the files.
func (p *put) putMissing(ctx context.Context, inputs []*file) (err error) {
	h := resume.NewHistory(foundPaths(inputs))
	if p.shouldReadHistoryFirst(inputs) {
		if h, err = p.readHistory(ctx, inputs); err != nil {
			return err
		}
	}
	for {
		if h.HasOtherInput(p.id) {
			p.note("The table has the load %q, which had other input. Nothing was added.", p.ID)
			return nil
		}
		files, err := p.missing(ctx, pending(inputs), h)
		if err != nil {
			return err
		}
		taken := p.send(ctx, files)
		code := fault.Code(api.ErrorCode(taken))
		if !errors.Is(taken, errOccupied) && code != fault.FileExists && code != fault.OffsetConflict {
			return taken
		}
		if err := p.readTable(ctx); err != nil {
			return err
		}
		before := h
		if h, err = p.readHistory(ctx, inputs); err != nil {
			return err
		}
		isNews := func(f *file) bool { return before.Traces[f.Path] == nil && h.Traces[f.Path] != nil }
		if code != fault.OffsetConflict && !slices.ContainsFunc(pending(files), isNews) {
			return explainTaken(pending(files), h, taken)
		}
	}
}

// missing returns files with the rows that the table lacks, in order of path.
func (p *put) missing(ctx context.Context, inputs []*file, h *resume.History) ([]*file, error) {
	parts, err := p.split(ctx, inputs, h)
	if err != nil {
		return nil, err
	}
	whole := slices.DeleteFunc(slices.Clone(inputs), func(f *file) bool { return f.needsSplit })
	if err := p.skipKnown(ctx, whole, h); err != nil {
		return nil, err
	}
	files := append(pending(whole), parts...)
	if len(files) == 0 && p.result.Skipped == 0 && p.uncertain == nil {
		return nil, errNoRows
	}
	slices.SortFunc(files, byPath)
	return files, nil
}

func (p *put) send(ctx context.Context, files []*file) error {
	if err := p.prepareTable(ctx, files); err != nil {
		return err
	}
	if err := p.startCompaction(ctx); err != nil {
		return err
	}
	return p.uploadAndCommit(ctx, files)
}

// reportUncertain fails only a run that has added nothing, so that an input can go on growing after some of its rows were deleted.
func (p *put) reportUncertain() error {
	if p.uncertain == nil {
		return nil
	}
	err := fmt.Errorf("%s: its earlier rows were not put again, since a commit has rewritten or removed files that may have held them, "+
		"and the table may still have some. "+
		"To load all rows anew, give --id", someOf(p.uncertain))
	if p.result.Files == 0 {
		return err
	}
	p.note("%v.", err)
	return nil
}

func someOf(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}
