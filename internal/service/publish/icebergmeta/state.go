package icebergmeta

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
)

const formatVersion = 3

// state is what a table's metadata is made from. Times are on Postgres's clock.
type state struct {
	FormatVersion int `json:"formatVersion"`
	// Through is the last version that it shows. Revision and Settings describe the table as the last step found it.
	Through  int64  `json:"through"`
	Revision int64  `json:"revision"`
	Settings string `json:"settings"`
	// Metadata names the file. At is when the last commit that it shows was made.
	Metadata string    `json:"metadata"`
	At       time.Time `json:"at"`
	Sequence int64     `json:"sequence"`
	// Snapshots are the recent ones, and Archives hold those before them. Both start with the oldest.
	Snapshots []snapshot `json:"snapshots"`
	Archives  []archive  `json:"archives,omitempty"`
	// Tagged has a copy of each snapshot that has a tag.
	Tagged []snapshot `json:"tagged,omitempty"`
	// Since is when the first metadata was written.
	Since time.Time `json:"since,omitzero"`
	// Manifests are those of the newest snapshot, and Retired those that only older ones have.
	Manifests []iceberg.Manifest `json:"manifests"`
	Retired   []retired          `json:"retired"`
	Mark      mark               `json:"mark,omitzero"`
}

type snapshot struct {
	iceberg.Snapshot
	Files int64 `json:"files"`
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
	// DeleteFiles counts those of position deletes, and DeletedRows their rows, which Rows has too.
	DeleteFiles int64 `json:"deleteFiles,omitzero"`
	DeletedRows int64 `json:"deletedRows,omitzero"`
	// Through is the last version whose changes to rows it has whole. Exact is set if it has none of a later one.
	Through int64 `json:"through"`
	Exact   bool  `json:"exact,omitzero"`
	// Newest is a version by which all its files had been added. It is 0 if that was not recorded.
	Newest int64 `json:"newest,omitzero"`
	// Sink is set if the summary has the properties of that sink's commit in SinkVersion.
	Sink        string `json:"sink,omitzero"`
	SinkVersion int64  `json:"sinkVersion,omitzero"`
	successor
}

// successor says what has come after a snapshot. It is zero for the newest.
type successor struct {
	// Next is the first version that the snapshot lacks, and NextAt when that was committed.
	Next   int64     `json:"next,omitzero"`
	NextAt time.Time `json:"nextAt,omitzero"`
}

type retired struct {
	Name string `json:"name"`
	// Before is the sequence number of the first snapshot without it.
	Before int64 `json:"before"`
}

func decodeState(stored []byte) (*state, error) {
	s := &state{FormatVersion: formatVersion}
	if stored == nil {
		return s, nil
	}
	err := json.Unmarshal(stored, s)
	if s.FormatVersion > formatVersion {
		return nil, fmt.Errorf("the state of the Iceberg metadata was %w", fault.ErrNewerFormat)
	}
	return s, err
}

// behind reports whether the metadata lacks something of the table, or has a snapshot that has expired.
func (s *state) behind(t *table.Table, now time.Time) bool {
	otherSettings := s.Revision < t.Revision && s.Settings != iceberg.SettingsDigest(t)
	return s.Metadata == "" || s.Through < t.FilesVersion() || otherSettings || s.oldest().expired(t, now)
}

func (s *state) oldest() successor {
	switch {
	case len(s.Archives) > 0:
		return s.Archives[0].successor
	case len(s.Snapshots) > 0:
		return s.Snapshots[0].successor
	}
	return successor{}
}

// expired is true from before clean-up may delete any of the snapshot's files.
func (s successor) expired(t *table.Table, now time.Time) bool {
	return s.Next > 0 && (s.Next <= t.OldestVersion || now.Sub(s.NextAt) >= t.Retention.RemovedFileSeconds.Duration())
}

func (s *state) newest() snapshot {
	if len(s.Snapshots) == 0 {
		return snapshot{}
	}
	return s.Snapshots[len(s.Snapshots)-1]
}

// begin returns the snapshot after the newest, with the same files. It takes the client's id, unless that is 0 or in use.
func (s *state) begin(t *table.Table, through, clientID int64, committedAt time.Time) snapshot {
	last := s.newest()
	s.Sequence++
	// Clients find snapshots by their times, which count in milliseconds.
	at := committedAt.Truncate(time.Millisecond)
	if !at.After(last.At) {
		at = last.At.Add(time.Millisecond)
	}
	id := clientID
	if id <= 0 || s.find(id) != nil || findIn(s.Tagged, id) != nil {
		id = iceberg.SnapshotID(through, s.Sequence)
	}
	next := iceberg.Snapshot{ID: id, Parent: last.ID, Sequence: s.Sequence, At: at, SchemaID: t.Schemas.IDAt(through)}
	return snapshot{
		Snapshot: next, Through: through, Exact: true, Newest: s.Through,
		Files: last.Files, Rows: last.Rows, Bytes: last.Bytes, DeleteFiles: last.DeleteFiles, DeletedRows: last.DeletedRows,
	}
}

// find returns one of the recent snapshots, or nil.
func (s *state) find(id int64) *snapshot { return findIn(s.Snapshots, id) }

func findIn(snapshots []snapshot, id int64) *snapshot {
	for i := range slices.Backward(snapshots) {
		if snapshots[i].ID == id {
			return &snapshots[i]
		}
	}
	return nil
}

// add makes a snapshot the newest. It is the first to show something of a version, which was committed at a time.
func (s *state) add(next snapshot, version int64, committedAt time.Time) {
	for i := len(s.Snapshots) - 1; i >= 0 && s.Snapshots[i].Next == 0 && version > 0; i-- {
		s.Snapshots[i].Next = version
		s.Snapshots[i].NextAt = committedAt
	}
	for i := range s.Tagged {
		if s.Tagged[i].Next == 0 {
			s.Tagged[i].successor = successor{version, committedAt}
		}
	}
	s.Snapshots = append(s.Snapshots, next)
}

// expire drops old snapshots. Each sink then gets an empty one if its newest summary is in no other.
func (s *state) expire(t *table.Table, earliest time.Time) {
	for len(s.Archives) > 0 && (len(s.Archives) > maxArchives || s.Archives[0].expired(t, earliest)) {
		s.Archives = s.Archives[1:]
	}
	for len(s.Snapshots) > 0 && s.Snapshots[0].expired(t, earliest) {
		s.Snapshots = s.Snapshots[1:]
	}
	for _, mark := range t.Sinks {
		if mark.Version > s.Through || s.hasMark(mark) {
			continue
		}
		last := s.newest()
		next := s.begin(t, s.Through, 0, last.At)
		next.List = last.List
		next.Sink, next.SinkVersion = mark.Sink, mark.Version
		next.summarize(iceberg.Append, totals{}, totals{}, mark.Summary)
		s.add(next, 0, time.Time{})
	}
	if len(s.Archives) == 0 {
		s.Retired = slices.DeleteFunc(s.Retired, func(r retired) bool { return r.Before <= s.Snapshots[0].Sequence })
	}
}

func (s *state) hasMark(mark table.SinkMark) bool {
	return slices.ContainsFunc(s.Snapshots, func(s snapshot) bool { return s.Sink == mark.Sink && s.SinkVersion >= mark.Version }) ||
		slices.ContainsFunc(s.Archives, func(a archive) bool { return a.Sinks[mark.Sink] >= mark.Version })
}

// breakChain is called before a snapshot without a parent. A sink looks for its summary only among the ancestors.
func (s *state) breakChain() {
	for i := range s.Snapshots {
		s.Snapshots[i].Sink = ""
	}
	for i := range s.Archives {
		s.Archives[i].Sinks = nil
	}
}

// objects names all that the state refers to, but not what its archives and tagged snapshots do.
func (s *state) objects() []string {
	names := []string{s.Metadata}
	for _, a := range s.Archives {
		names = append(names, a.Name)
	}
	for _, snapshot := range slices.Concat(s.Snapshots, s.Tagged) {
		names = append(names, snapshot.List)
	}
	for _, manifest := range s.Manifests {
		names = append(names, manifest.Name)
	}
	for _, manifest := range s.Retired {
		names = append(names, manifest.Name)
	}
	return names
}

func (s *state) history() iceberg.History {
	h := iceberg.History{Snapshots: plain(s.Snapshots), Tagged: plain(s.Tagged), Sequence: s.Sequence, At: s.At}
	for _, a := range s.Archives {
		h.OlderSchemaIDs = append(h.OlderSchemaIDs, a.SchemaIDs...)
	}
	return h
}

func plain(snapshots []snapshot) (all []iceberg.Snapshot) {
	for _, s := range snapshots {
		all = append(all, s.Snapshot)
	}
	return all
}

// totals count files.
type totals struct{ files, rows, bytes, deleteFiles, deletedRows int64 }

func (t *totals) add(entry iceberg.Entry) {
	t.bytes += entry.Size
	if entry.Deletes {
		t.deleteFiles++
		t.deletedRows += entry.Rows
	} else {
		t.files++
		t.rows += entry.Rows
	}
}

// summarize applies a change to the snapshot's counts, and describes it.
func (s *snapshot) summarize(operation string, added, removed totals, own map[string]string) {
	s.Files += added.files - removed.files
	s.Rows += added.rows - removed.rows
	s.Bytes += added.bytes - removed.bytes
	s.DeleteFiles += added.deleteFiles - removed.deleteFiles
	s.DeletedRows += added.deletedRows - removed.deletedRows
	s.Summary = map[string]string{"operation": operation}
	for key, count := range map[string]int64{
		"total-data-files": s.Files, "total-records": s.Rows, "total-files-size": s.Bytes,
		"total-delete-files": s.DeleteFiles, "total-position-deletes": s.DeletedRows, "total-equality-deletes": 0,
	} {
		s.Summary[key] = fmt.Sprint(count)
	}
	for key, count := range map[string]int64{
		"added-data-files": added.files, "added-records": added.rows, "added-files-size": added.bytes,
		"deleted-data-files": removed.files, "deleted-records": removed.rows, "removed-files-size": removed.bytes,
		"added-delete-files": added.deleteFiles, "added-position-delete-files": added.deleteFiles, "added-position-deletes": added.deletedRows,
		"removed-delete-files": removed.deleteFiles, "removed-position-delete-files": removed.deleteFiles, "removed-position-deletes": removed.deletedRows,
	} {
		if count > 0 {
			s.Summary[key] = fmt.Sprint(count)
		}
	}
	maps.Copy(s.Summary, own)
}
