package put

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/parquet"
)

// The history of a table that is larger than this is read only once a path has turned out to be taken.
const (
	smallTableVersions = 10_000
	smallTableFiles    = 100_000
)

// shouldReadHistoryFirst reports whether to read the history before anything is sent. An adoption always does, since it
// uploads nothing that could find a path taken.
func (p *put) shouldReadHistoryFirst() bool {
	small := p.table.Version <= smallTableVersions && p.table.Files <= smallTableFiles
	return p.table.Version > 0 && (small || p.adopting)
}

// skipKnown skips the files whose rows the table already has, and refuses those that have changed since they were put.
func (p *put) skipKnown(ctx context.Context, files []*file) error {
	h, err := p.readHistory(ctx, files)
	if err != nil {
		return fmt.Errorf("looking for files that the table already has: %w", err)
	}
	forgottenBefore := time.Now().Add(-p.table.Retention.LogSeconds.Duration())
	var faults []error
	var unsure int
	for _, f := range files {
		committed, known := h.added[f.Path]
		f.wasRemoved = h.removed[f.Path]
		switch {
		case committed != nil && !p.isSame(ctx, f, committed):
			faults = append(faults, fmt.Errorf("%s: the table already has a different file with the path %q: rename this one", f.name(), f.Path))
		case known:
			p.skip(f)
		case p.adopting && h.trimmed && f.storedAt.Before(forgottenBefore):
			p.skip(f)
			unsure++
		}
	}
	if unsure > 0 {
		p.note("Skipping %d objects that are older than the table's log, since they may have been adopted and compacted.", unsure)
	}
	return refusal(faults)
}

// explainTaken names a file whose path is taken by its own earlier copy, if there is one.
func explainTaken(files []*file, taken error) error {
	for _, f := range files {
		if f.wasRemoved {
			return fmt.Errorf("%s was put before, but was removed since: put it under another file name to bring its rows back (%s)", f.name(), fault.FileExists)
		}
	}
	return taken
}

// isSame also tries the file as it is converted, which can change its bounds.
func (p *put) isSame(ctx context.Context, f *file, committed *api.File) bool {
	if f.wasSplit {
		return f.Rows == committed.Rows // its name has its source's digest
	}
	misfit := f.misfits(&p.table) != nil
	if f.matches(committed, misfit) {
		return true
	}
	united, err := parquet.Union(p.table.Schema, f.found.Schema)
	convertible := misfit && err == nil && newFields(united, "") == nil
	return convertible && p.rewrite(ctx, &p.table, f) == nil && f.matches(committed, true)
}

// matches compares all that a table records of a file.
func (f *file) matches(committed *api.File, converted bool) bool {
	// A file that is converted has another size, which also depends on the release that did it.
	if f.Rows != committed.Rows || f.Size != committed.Size && !converted {
		return false
	}
	var ours, theirs table.Stats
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

// history follows some paths through a table's log.
type history struct {
	wanted map[string]bool
	// added has the wanted paths whose rows the table holds. The file is nil if the log shows only its compaction.
	added map[string]*api.File
	// removed has the wanted paths whose rows a user has removed at some time.
	removed map[string]bool
	// mergedInto lists the wanted paths whose rows are in a job's output.
	mergedInto map[string][]string
	trimmed    bool
}

func newHistory(files []*file) *history {
	h := &history{wanted: map[string]bool{}, added: map[string]*api.File{}, removed: map[string]bool{}, mergedInto: map[string][]string{}}
	for _, f := range files {
		h.wanted[f.Path] = true
	}
	return h
}

// readHistory reads the log and the live files up to one version. The files must be in order of path.
func (p *put) readHistory(ctx context.Context, files []*file) (*history, error) {
	h := newHistory(files)
	head, err := api.Value(p.Client.ListFilesWithResponse(ctx, p.Table, &api.ListFilesParams{Limit: new(1)}))
	if err != nil {
		return nil, err
	}
	var live []api.File
	params := &api.ListFilesParams{Version: &head.Version, Limit: new(table.MaxItems), Prefix: new(commonFolder(files))}
	for file, err := range p.Client.Files(ctx, p.Table, params) {
		if err != nil {
			return nil, err
		}
		if h.wanted[file.Path] {
			live = append(live, file)
		}
	}
	if len(live) < len(files) {
		err = p.replayLog(ctx, h, head.Version)
	}
	h.add(live)
	return h, err
}

func commonFolder(files []*file) string {
	first := files[0].Path
	last := files[len(files)-1].Path
	for {
		first = first[:strings.LastIndexByte(strings.TrimSuffix(first, "/"), '/')+1]
		if strings.HasPrefix(last, first) {
			return first
		}
	}
}

func (p *put) replayLog(ctx context.Context, h *history, until int64) error {
	for after := int64(0); after < until; {
		entries, expired, err := p.readLog(ctx, after, table.MaxItems)
		if expired {
			h.trimmed = true
			after, err = p.firstReadable(ctx, after, until)
		} else if err == nil && len(entries) == 0 {
			err = fmt.Errorf("the log ends at version %d, before version %d", after, until)
		}
		if err != nil {
			return err
		}
		for _, entry := range entries {
			for _, commit := range entry.Commits {
				h.apply(commit)
			}
			after = entry.Version
		}
	}
	return nil
}

// firstReadable bisects for the oldest version, above an expired one, after which the log is kept.
func (p *put) firstReadable(ctx context.Context, expired, newest int64) (int64, error) {
	for expired+1 < newest {
		middle := expired + (newest-expired)/2
		_, gone, err := p.readLog(ctx, middle, 1)
		if err != nil {
			return 0, err
		}
		if gone {
			expired = middle
		} else {
			newest = middle
		}
	}
	return newest, nil
}

func (p *put) readLog(ctx context.Context, after int64, limit int) (entries []api.LogEntry, expired bool, err error) {
	page, err := api.Value(p.Client.ReadLogWithResponse(ctx, p.Table, &api.ReadLogParams{After: &after, Limit: &limit, Wait: new(0.0)}))
	if api.ErrorCode(err) == string(fault.VersionExpired) {
		return nil, true, nil
	}
	return page.Entries, false, err
}

// apply keeps a path through compactions, and forgets it when a user removes the file that holds its rows.
func (h *history) apply(commit api.AppliedCommit) {
	var moved []string
	for _, path := range commit.Removed {
		moved = append(moved, h.mergedInto[path]...)
		delete(h.mergedInto, path)
		if h.wanted[path] {
			moved = append(moved, path)
		}
	}
	for _, path := range moved {
		if commit.Job == nil {
			delete(h.added, path)
			h.removed[path] = true
			continue
		}
		_, known := h.added[path]
		if !known {
			h.added[path] = nil
		}
	}
	if commit.Job != nil && len(commit.Added) > 0 && moved != nil {
		h.mergedInto[commit.Added[0].Path] = moved
	}
	h.add(commit.Added)
}

func (h *history) add(files []api.File) {
	for _, file := range files {
		if h.wanted[file.Path] {
			h.added[file.Path] = &file
		}
	}
}
