package native

import (
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/support/auth"
)

// ReadLog implements GET /tables/{table}/log.
func (a *API) ReadLog(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ReadLogParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *web.Call, t *table.Table) error {
		at, err := parseCursor(t.ID+" log", params.Limit, params.Cursor)
		if err != nil {
			return err
		}
		if !at.resumed {
			if at.Version, err = a.logStart(c, t, params); err != nil {
				return err
			}
		}
		if at.Version < 0 {
			return fault.Invalidf("after must be 0 or more")
		}
		kind := txlog.CommitKind(or(params.Kind, ""))
		if !slices.Contains([]txlog.CommitKind{"", txlog.Appending, txlog.Changing, txlog.Compacting, txlog.Altering}, kind) {
			return fault.Invalidf("kind must be append, change, compaction or schema")
		}
		deadline, err := c.Deadline(or(params.Wait, defaultWaitSeconds))
		if err != nil {
			return err
		}
		t, err = a.Read.AwaitVersion(c.Ctx, t, at.Version, deadline)
		if err != nil {
			return err
		}
		if t.Version <= at.Version {
			return reply(c, http.StatusOK, api.LogPage{})
		}
		by, idPrefix := or(params.By, ""), or(params.IDPrefix, "")
		return a.replyLog(c, t, at, func(commit txlog.Applied) bool {
			return kind != "" && commit.Kind() != kind || by != "" && commit.By != by || !strings.HasPrefix(commit.ID, idPrefix)
		})
	})
}

// logStart gives the version after which the log is read.
func (a *API) logStart(c *web.Call, t *table.Table, params api.ReadLogParams) (int64, error) {
	switch {
	case params.Since == nil:
		return or(params.After, 0), nil
	case params.After != nil:
		return 0, fault.Invalidf("give after or since, not both")
	}
	return a.Read.VersionAt(c.Ctx, t, params.Since.Add(-time.Microsecond))
}

// replyLog keeps an entry whose commits are all left out, so that a follower sees how far it has come.
func (a *API) replyLog(c *web.Call, t *table.Table, at cursor, isLeftOut func(txlog.Applied) bool) error {
	if err := c.StartPage(web.ObjectPage); err != nil {
		return err
	}
	versions, err := a.Read.Log(c.Ctx, t, at.Version, at.limit)
	if err != nil {
		return err
	}
	var log logPage
	for _, version := range versions.Items {
		version.Commits = slices.DeleteFunc(version.Commits, isLeftOut)
		log.Entries = append(log.Entries, logEntry{
			LogEntry: viewEntry(version.Entry),
			Commits: views(version.Commits, func(commit txlog.Applied) appliedCommit {
				return viewApplied(commit, a.Read.Parts(c.Ctx, t, version.Version, &commit))
			}),
		})
	}
	if versions.More {
		at.Version += int64(len(versions.Items))
		log.NextCursor = new(at.String())
	}
	return reply(c, http.StatusOK, log)
}

// These three are the generated types, but with a commit's lists read while they are encoded: one commit may name more
// files than fit in memory.
type (
	logPage struct {
		api.LogPage
		Entries []logEntry `json:"entries"`
	}
	logEntry struct {
		api.LogEntry
		Commits []appliedCommit `json:"commits"`
	}
	appliedCommit struct {
		api.AppliedCommit
		Added   lazyList[api.File] `json:"added"`
		Removed lazyList[string]   `json:"removed"`
	}
)

func viewEntry(entry txlog.Entry) api.LogEntry {
	view := api.LogEntry{Version: entry.Version, ID: entry.ID, CommittedAt: entry.CommittedAt}
	shared := entry.Outcomes.Shared
	if shared == nil {
		view.Object = &entry.Object
	} else {
		view.SharedObject = &api.SharedObject{Key: entry.Object, Offset: shared.Offset, Length: shared.Length}
	}
	return view
}

func viewApplied(commit txlog.Applied, parts iter.Seq2[txlog.Part, error]) appliedCommit {
	view := appliedCommit{
		AppliedCommit: api.AppliedCommit{ID: commit.ID, Kind: string(commit.Kind()), By: commit.By, Job: optional(commit.Job), Rows: commit.Rows},
		Added:         lazyList[api.File]{first: views(commit.Added, viewFile)},
		Removed:       lazyList[string]{first: commit.Removed},
	}
	if commit.Attempt != nil {
		view.Attempt = new(viewAttempt(*commit.Attempt))
	}
	if commit.Write != nil {
		view.RowsOf = &api.VersionRange{FromVersion: commit.Write.First, ToVersion: commit.Write.Last}
	}
	switch {
	case commit.Undo == nil:
	case commit.Undo.Restore != nil:
		view.Undo = &api.AppliedUndo{Restore: &api.Restore{Version: commit.Undo.Restore.Version, At: commit.Undo.Restore.At}}
	default:
		s := commit.Undo.Revert
		view.Undo = &api.AppliedUndo{Revert: &api.Revert{
			FromVersion: s.FromVersion, ToVersion: s.ToVersion, FromTime: s.FromTime, ToTime: s.ToTime, IDPrefix: s.IDPrefix, By: s.By,
		}}
	}
	for _, deletion := range commit.Deletions {
		view.Changed = append(view.Changed, api.ChangedFile{Path: deletion.File.Path, DeletedRows: deletion.File.Vector.Rows})
	}
	if commit.Overflow.Added > 0 {
		view.Added.parts = parts
		view.Added.pick = func(p txlog.Part) []api.File { return views(p.Added, viewFile) }
	}
	if commit.Overflow.Removed > 0 {
		view.Removed.parts = parts
		view.Removed.pick = func(p txlog.Part) []string { return p.Removed }
	}
	return view
}

// lazyList is a JSON list of some first items, and of those that pick finds in parts, if there are any.
type lazyList[T any] struct {
	first []T
	parts iter.Seq2[txlog.Part, error]
	pick  func(txlog.Part) []T
}

func (l lazyList[T]) MarshalJSONTo(enc *jsontext.Encoder) error {
	if l.parts == nil {
		return json.MarshalEncode(enc, l.first)
	}
	if err := enc.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	if err := encodeEach(enc, l.first); err != nil {
		return err
	}
	for part, err := range l.parts {
		if err != nil {
			return err
		}
		if err := encodeEach(enc, l.pick(part)); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndArray)
}

func encodeEach[T any](enc *jsontext.Encoder, items []T) error {
	for i := range items {
		if err := json.MarshalEncode(enc, &items[i]); err != nil {
			return err
		}
	}
	return nil
}
