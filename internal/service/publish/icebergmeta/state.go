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

const (
	formatVersion = 2
	// maxSnapshots bounds every answer, which carries them all.
	maxSnapshots = 100
)

// state is what a table's metadata is made from. Times are on Postgres's clock.
type state struct {
	FormatVersion int `json:"formatVersion"`
	// Through is the last version that it shows. Revision and Settings describe the table as the last step found it.
	Through  int64  `json:"through"`
	Revision int64  `json:"revision"`
	Settings string `json:"settings"`
	// Metadata names the file, which was written at the time At.
	Metadata  string     `json:"metadata"`
	At        time.Time  `json:"at"`
	Sequence  int64      `json:"sequence"`
	Snapshots []snapshot `json:"snapshots"`
	// Manifests are those of the newest snapshot, and Retired those that only older ones have.
	Manifests []iceberg.Manifest `json:"manifests"`
	Retired   []retired          `json:"retired"`
	Mark      mark               `json:"mark,omitzero"`
}

const appends, overwrites, deletes, compactions = "append", "overwrite", "delete", "replace"

type snapshot struct {
	iceberg.Snapshot
	Files int64 `json:"files"`
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
	// Sink is set if the summary has a sink's properties.
	Sink string `json:"sink,omitzero"`
	// Next is the first version that the snapshot lacks, if it is not the newest, and NextAt when that was committed.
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
	return s.Metadata == "" || s.Through < t.Version || otherSettings || len(s.Snapshots) > 0 && s.Snapshots[0].expired(t, now)
}

// expired is true from before clean-up may delete any of the snapshot's files.
func (s *snapshot) expired(t *table.Table, now time.Time) bool {
	return s.Next > 0 && (s.Next <= t.OldestVersion || now.Sub(s.NextAt) >= t.Retention.RemovedFileSeconds.Duration())
}

func (s *state) newest() snapshot {
	if len(s.Snapshots) == 0 {
		return snapshot{}
	}
	return s.Snapshots[len(s.Snapshots)-1]
}

// begin returns the snapshot after the newest, which ends with a version. It has the same files.
func (s *state) begin(t *table.Table, version int64, now time.Time) snapshot {
	last := s.newest()
	s.Sequence++
	// Clients find snapshots by their times, which count in milliseconds.
	at := now.Truncate(time.Millisecond)
	if !at.After(last.At) {
		at = last.At.Add(time.Millisecond)
	}
	next := iceberg.Snapshot{ID: iceberg.SnapshotID(version, s.Sequence), Parent: last.ID, Sequence: s.Sequence, At: at, SchemaID: t.Schemas.CurrentID}
	return snapshot{Snapshot: next, Files: last.Files, Rows: last.Rows, Bytes: last.Bytes}
}

// add makes a snapshot the newest. It is the first to show something of a version, which was committed at a time.
func (s *state) add(next snapshot, version int64, committedAt time.Time) {
	for i := len(s.Snapshots) - 1; i >= 0 && s.Snapshots[i].Next == 0 && version > 0; i-- {
		s.Snapshots[i].Next = version
		s.Snapshots[i].NextAt = committedAt
	}
	s.Snapshots = append(s.Snapshots, next)
}

// expire drops old snapshots. Each sink then gets an empty one if its newest summary is in no other.
func (s *state) expire(t *table.Table, now, earliest time.Time) {
	for len(s.Snapshots) > 0 && (len(s.Snapshots) > maxSnapshots || s.Snapshots[0].expired(t, earliest)) {
		s.Snapshots = s.Snapshots[1:]
	}
	for _, sink := range t.Sinks {
		isPublished := slices.ContainsFunc(s.Snapshots, func(s snapshot) bool { return s.Sink == sink.Sink && iceberg.VersionOf(s.ID) >= sink.Version })
		if isPublished || sink.Version > s.Through {
			continue
		}
		last := s.newest()
		next := s.begin(t, s.Through, now)
		next.List = last.List
		next.Sink = sink.Sink
		next.summarize(appends, totals{}, totals{}, sink.Summary)
		s.add(next, 0, time.Time{})
	}
	s.Retired = slices.DeleteFunc(s.Retired, func(r retired) bool { return r.Before <= s.Snapshots[0].Sequence })
}

// objects names all that the metadata refers to.
func (s *state) objects() []string {
	names := []string{s.Metadata}
	for _, snapshot := range s.Snapshots {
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
	h := iceberg.History{Sequence: s.Sequence, At: s.At}
	for _, snapshot := range s.Snapshots {
		h.Snapshots = append(h.Snapshots, snapshot.Snapshot)
	}
	return h
}

// totals count files.
type totals struct{ files, rows, bytes int64 }

func (t *totals) add(entry iceberg.Entry) {
	t.files++
	t.rows += entry.Rows
	t.bytes += entry.Size
}

// summarize applies a change to the snapshot's counts, and describes it.
func (s *snapshot) summarize(operation string, added, removed totals, own map[string]string) {
	s.Files += added.files - removed.files
	s.Rows += added.rows - removed.rows
	s.Bytes += added.bytes - removed.bytes
	s.Summary = map[string]string{"operation": operation}
	for key, count := range map[string]int64{
		"total-data-files": s.Files, "total-records": s.Rows, "total-files-size": s.Bytes,
		"total-delete-files": 0, "total-position-deletes": 0, "total-equality-deletes": 0,
	} {
		s.Summary[key] = fmt.Sprint(count)
	}
	for key, count := range map[string]int64{
		"added-data-files": added.files, "added-records": added.rows, "added-files-size": added.bytes,
		"deleted-data-files": removed.files, "deleted-records": removed.rows, "removed-files-size": removed.bytes,
	} {
		if count > 0 {
			s.Summary[key] = fmt.Sprint(count)
		}
	}
	maps.Copy(s.Summary, own)
}
