package put

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/put/resume"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
)

// This file recognises the Parquet files that are put whole.

// skipKnown skips the files whose rows the table already has, and refuses those that have changed since they were put. It
// gives the others paths that are free.
func (p *put) skipKnown(ctx context.Context, files []*file, h *resume.History) error {
	copies := h.Copies(p.id)
	forgottenBefore := time.Now().Add(-p.table.Retention.LogSeconds.Duration())
	var faults []error
	var unsure int
	for _, f := range files {
		known, err := p.presenceOf(ctx, f, copies[f.foundAt])
		switch {
		case err != nil:
			faults = append(faults, err)
		case known == resume.Present:
			p.skip(f, 1)
		case known == resume.Uncertain:
			f.done = true
			p.uncertain = append(p.uncertain, f.name())
		case p.adopting && copies[f.foundAt] == nil && h.Trimmed && f.storedAt.Before(forgottenBefore):
			p.skip(f, 1)
			unsure++
		case !p.adopting:
			free := h.FreePath(f.foundAt, p.id)
			f.Path, f.uploaded = free, f.uploaded && f.Path == free
		}
	}
	if unsure > 0 {
		p.note("Skipping %d objects that are older than the table's log, since they may have been adopted and compacted.", unsure)
	}
	return refusal(faults)
}

// presenceOf goes by those copies that are of the same file. It fails if the table has rows only of others.
func (p *put) presenceOf(ctx context.Context, f *file, copies []*resume.Trace) (best resume.Presence, err error) {
	for _, t := range copies {
		switch {
		case t.Presence() == resume.Absent:
		case t.File == nil || p.ID != "" || p.isSame(ctx, f, t.File):
			best = max(best, t.Presence())
		default:
			err = fmt.Errorf("%s: the table already has a different file with the path %q: rename this one, or give --id", f.name(), f.foundAt)
		}
	}
	if best != resume.Absent {
		return best, nil
	}
	return resume.Absent, err
}

// explainTaken names an adopted file whose path is taken by its own earlier copy, if there is one.
func explainTaken(files []*file, h *resume.History, taken error) error {
	for _, f := range files {
		if h.Traces[f.Path] != nil {
			return fmt.Errorf("%s was adopted before and was removed since: revert that, or copy it to another name (%s)", f.name(), fault.FileExists)
		}
	}
	return taken
}

// isSame also tries the file as it is converted, which changes its size and can change its bounds.
func (p *put) isSame(ctx context.Context, f *file, committed *api.File) bool {
	misfit := f.misfits(&p.table) != nil
	if f.matches(committed, misfit) {
		return true
	}
	united, err := parquet.Union(p.table.Schema, f.found.Schema)
	if err != nil || newFields(united, "") != nil || !misfit && !p.needsIDs(&p.table, f) {
		return false
	}
	if !misfit && f.addIDs(ctx, &p.table) == nil {
		return f.matches(committed, false)
	}
	return p.rewrite(ctx, &p.table, f) == nil && f.matches(committed, true)
}

// matches compares all that a table records of a file.
func (f *file) matches(committed *api.File, converted bool) bool {
	// A file that is converted has another size, which also depends on the release that did it.
	if f.Rows != committed.Rows || f.Size != committed.Size && !converted {
		return false
	}
	var ours, theirs datafile.Stats
	if json.Unmarshal(f.Stats, &ours) != nil || json.Unmarshal(committed.Stats, &theirs) != nil {
		return true // one has no stats
	}
	return agree(ours.MinValues, theirs.MinValues) && agree(ours.MaxValues, theirs.MaxValues) && agree(ours.NullCount, theirs.NullCount)
}

// agree compares the columns that both sides have.
func agree(ours, theirs map[string]jsontext.Value) bool {
	for column, value := range ours {
		other, ok := theirs[column]
		if !ok {
			continue
		}
		sorted := jsontext.ReorderRawObjects(true)
		if value.Format(sorted) != nil || other.Format(sorted) != nil || string(value) != string(other) {
			return false
		}
	}
	return true
}
