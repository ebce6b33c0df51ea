package erasure

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/erasing"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
)

// hide takes the rows out of the live files, and keeps undo from bringing them back.
func (p *step) hide(ctx context.Context) error {
	if err := p.awaitQueue(ctx); err != nil {
		return err
	}
	r := &rounds{step: p, staged: map[string]bool{}, stored: map[string]storedVector{}}
	for done := false; !done; {
		var err error
		done, err = r.next(ctx)
		if done {
			done, err = p.closePast(ctx, r.through)
		}
		if err != nil {
			return err
		}
	}
	err := p.await(ctx, func() (string, error) {
		err := p.refresh(ctx)
		if err != nil || p.table.Cursors[table.DeltaCursor] >= p.Version {
			return "", err
		}
		return "waiting for the Delta log", nil
	})
	if err := cmp.Or(err, p.cutDeadLetters(ctx)); err != nil {
		return err
	}
	p.State, p.HiddenAt, p.Detail = erasing.Hidden, p.Clock.Now(), ""
	return nil
}

// awaitQueue lets the commits that were accepted before the erasure have their verdicts.
func (p *step) awaitQueue(ctx context.Context) error {
	return p.await(ctx, func() (string, error) {
		depth, err := p.Queue.Depth(ctx, p.TableID)
		if depth.Entries > 0 && depth.Oldest >= p.age() {
			return "waiting for queued commits", err
		}
		return "", err
	})
}

// closePast marks the removed files that have the rows. It then sets the erasure's version, unless an undo after the given one may
// have brought such a file back.
func (p *step) closePast(ctx context.Context, clean int64) (done bool, err error) {
	if err := p.note(ctx, "reading removed files"); err != nil {
		return false, err
	}
	read := func(r page.Range) (page.Of[*datafile.Live], error) { return p.DB.RemovedFiles(ctx, p.TableID, r) }
	matches, err := p.scan(ctx, page.All(page.Range{Limit: pageFiles}, func(f *datafile.Live) string { return f.Path }, read))
	if err != nil {
		return false, err
	}
	for paths := range slices.Chunk(pathsOf(slices.DeleteFunc(matches, match.isGone)), table.MaxItems) {
		if _, err := p.change(ctx, nil, func(tx Tx) error { tx.MarkErased(p.ID, paths); return nil }); err != nil {
			return false, err
		}
	}
	var undone bool
	state, err := p.change(ctx, nil, func(tx Tx) (err error) {
		tx.State().ErasedAt = tx.State().Now
		undone, err = tx.UndoneSince(ctx, clean)
		return err
	})
	if err != nil || undone {
		return false, err
	}
	p.Version = state.FilesVersion()
	return true, p.removeTags(ctx)
}

func (p *step) change(ctx context.Context, paths []string, decide func(Tx) error) (*tablestate.State, error) {
	return p.Gate.Change(ctx, p.TableID, tablestate.Need{Paths: paths}, decide)
}

// removeTags removes those that keep a marked file.
func (p *step) removeTags(ctx context.Context) error {
	err := p.refresh(ctx)
	if err != nil || len(p.table.Tags) == 0 {
		return err
	}
	var names []string
	_, err = p.change(ctx, nil, func(tx Tx) (err error) {
		if names, err = tx.TagsOnErased(ctx); err != nil {
			return err
		}
		gone := make([]table.Tag, len(names))
		for i, name := range names {
			gone[i].Name = name
		}
		return retention.SetTags(tx.State(), gone)
	})
	if err != nil {
		return fmt.Errorf("removing tags: %w", err)
	}
	p.RemovedTags = append(p.RemovedTags, names...)
	return p.note(ctx, p.Detail)
}

func (p *step) cutDeadLetters(ctx context.Context) error {
	read := func(r page.Range) (page.Of[txlog.DeadLetter], error) { return p.DB.DeadLetters(ctx, p.TableID, r) }
	for letter, err := range page.All(page.Range{Limit: pageFiles}, func(l txlog.DeadLetter) string { return l.ID }, read) {
		if err != nil {
			return err
		}
		rest := p.filter.Cut(letter.Body)
		if rest == letter.Body {
			continue
		}
		if err := p.DB.CutDeadLetter(ctx, p.TableID, letter.ID, rest); err != nil {
			return err
		}
		p.DeadLetters++
	}
	return nil
}
