package put

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/put/resume"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
)

// The history of a table that is larger than this is read only once a path has turned out to be taken, if paths can tell.
const (
	smallTableVersions = 10_000
	smallTableFiles    = 100_000
)

// goesByPaths reports whether an earlier run would have put the files under the very paths at which they were found.
func (p *put) goesByPaths(files []*file) bool {
	return p.ID == "" && !slices.ContainsFunc(files, func(f *file) bool { return f.needsSplit })
}

// shouldReadHistoryFirst reports whether to read the history before anything is sent. An adoption always does, since it
// uploads nothing that could find a path taken.
func (p *put) shouldReadHistoryFirst(files []*file) bool {
	small := p.table.Version <= smallTableVersions && p.table.Files <= smallTableFiles
	return p.exists && (small || p.adopting || !p.goesByPaths(files))
}

// readHistory reads the log and the live files up to one version. The files must be in order of path.
func (p *put) readHistory(ctx context.Context, files []*file) (h *resume.History, err error) {
	h = resume.NewHistory(foundPaths(files))
	// The offsets come first, so that a load which the log does not show yet makes their moves fail.
	if !p.goesByPaths(files) {
		if h.Offsets, err = p.readOffsets(ctx); err != nil {
			return nil, err
		}
	}
	err = p.readVersions(ctx, h, files)
	if err == nil && p.Stage != "" {
		err = p.readStage(ctx, h)
	}
	if err != nil {
		return nil, fmt.Errorf("looking for files that the table already has: %w", err)
	}
	return h, nil
}

func (p *put) readVersions(ctx context.Context, h *resume.History, files []*file) error {
	head, err := api.Value(p.Client.ListFilesWithResponse(ctx, p.Table, &api.ListFilesParams{Limit: new(1), DeletionVectors: new(true)}))
	if err != nil {
		return err
	}
	params := &api.ListFilesParams{Version: &head.Version, Limit: new(table.MaxItems), DeletionVectors: new(true)}
	if p.goesByPaths(files) {
		params.Prefix = new(commonFolder(files))
	}
	var live []api.File
	missing := len(files)
	for file, err := range p.Client.Files(ctx, p.Table, params) {
		if err != nil {
			return err
		}
		if h.Follows(file.Path) {
			live = append(live, file)
		}
		if h.Wanted[file.Path] {
			missing--
		}
	}
	if missing > 0 || !p.goesByPaths(files) {
		err = p.replayLog(ctx, h, head.Version)
	}
	h.Add(0, live)
	return err
}

// readStage applies what the stage removes, and the files in it that put has named. The server itself skips a file that is
// staged again under its own path.
func (p *put) readStage(ctx context.Context, h *resume.History) error {
	params := &api.DiffStageParams{Limit: new(table.MaxItems)}
	for {
		page, err := api.Value(p.Client.DiffStageWithResponse(ctx, p.Table, p.Stage, params))
		if api.ErrorCode(err) == string(fault.StageNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, change := range page.Changes {
			original, id := resume.OriginalPath(change.Path)
			switch {
			case change.Type == "removed":
				h.Apply(0, api.AppliedCommit{Removed: []string{change.Path}})
			case id.ID != "" || !h.Wanted[original] && strings.HasPrefix(path.Base(original), resume.NamePrefix):
				h.TraceOf(change.Path, p.table.Version+1).Live = true
			}
		}
		if page.NextCursor == nil {
			return nil
		}
		params.Cursor = page.NextCursor
	}
}

func commonFolder(files []*file) string {
	first := files[0].foundAt
	last := files[len(files)-1].foundAt
	for {
		first = first[:strings.LastIndexByte(strings.TrimSuffix(first, "/"), '/')+1]
		if strings.HasPrefix(last, first) {
			return first
		}
	}
}

func (p *put) replayLog(ctx context.Context, h *resume.History, until int64) error {
	for after := int64(0); after < until; {
		entries, expired, err := p.readLog(ctx, after, table.MaxItems)
		if expired {
			h.Trimmed = true
			after, err = p.firstReadable(ctx, after, until)
		} else if err == nil && len(entries) == 0 {
			err = fmt.Errorf("the log ends at version %d, before version %d", after, until)
		}
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.Version > until {
				return nil
			}
			for _, commit := range entry.Commits {
				h.Apply(entry.Version, commit)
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

func foundPaths(files []*file) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.foundAt
	}
	return paths
}
