// Package read answers questions about tables, whichever protocol asks them. It changes nothing, but has rows written that a reader needs.
package read

import (
	"context"
	"iter"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/service/rowwriter"
)

const (
	// lookupTimeout turns a hung Postgres into an error for the requests that start by reading their table.
	lookupTimeout = 5 * time.Second
	// maxLogBytes is the size from which a page of the log takes no more versions.
	maxLogBytes = 4 << 20
)

// DB is what the service asks of Postgres.
type DB interface {
	Ready(ctx context.Context) error
	Tables(ctx context.Context, r page.Range) (page.Of[*table.Table], error)
	KeptTables(ctx context.Context, r page.Range) (page.Of[table.Kept], error)
	Files(ctx context.Context, tableID string, q table.FileQuery) (page.Of[*datafile.Live], error)
	Partitions(ctx context.Context, tableID string, r page.Range) (page.Of[*compaction.PartitionCounts], error)
	Offsets(ctx context.Context, tableID string, r page.Range, owner string) (page.Of[txlog.Offset], error)
	Quarantined(ctx context.Context, tableID string, r page.Range) (page.Of[*datafile.Live], error)
	DeadLetters(ctx context.Context, tableID string, r page.Range) (page.Of[txlog.DeadLetter], error)
	CountQuarantined(ctx context.Context) (map[string]int64, error)
	VersionAt(ctx context.Context, tableID string, at time.Time) (version int64, found bool, err error)
	WrittenIn(ctx context.Context, tableID string, version int64) (writtenIn int64, isWrite bool, err error)
}

// Service reads tables.
type Service struct {
	DB      DB
	Cache   *tablecache.Cache
	Clock   *pgclock.Clock
	History *history.Reader
	Writer  *rowwriter.Service
	Stores  []Store

	quarantined atomic.Pointer[map[string]int64]
}

// Ready reports whether the replica can serve.
func (s *Service) Ready(ctx context.Context) error { return s.DB.Ready(ctx) }

// Table returns a table as Postgres has it now.
func (s *Service) Table(ctx context.Context, name string) (*table.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return s.Cache.Fresh(ctx, name)
}

// LastSeen returns a table as this replica last saw it, or nil.
func (s *Service) LastSeen(name string) *table.Table { return s.Cache.Named(name) }

// KnownTable is LastSeen, but asks Postgres for a table that this replica has not seen.
func (s *Service) KnownTable(ctx context.Context, name string) (*table.Table, error) {
	t := s.LastSeen(name)
	if t != nil {
		return t, nil
	}
	return s.Table(ctx, name)
}

// Tables lists in order of name the tables that a caller sees.
func (s *Service) Tables(ctx context.Context, r page.Range, sees func(name string) bool) (page.Of[*table.Table], error) {
	read := func(r page.Range) (page.Of[*table.Table], error) { return s.DB.Tables(ctx, r) }
	return page.Filter(r, func(t *table.Table) string { return t.Name }, read, func(t *table.Table) bool { return sees(t.Name) })
}

// KeptTables is Tables for those that can be undeleted.
func (s *Service) KeptTables(ctx context.Context, r page.Range, sees func(name string) bool) (page.Of[table.Kept], error) {
	read := func(r page.Range) (page.Of[table.Kept], error) { return s.DB.KeptTables(ctx, r) }
	return page.Filter(r, func(t table.Kept) string { return t.Name }, read, func(t table.Kept) bool { return sees(t.Name) })
}

// VersionAt returns the version that was newest at a time.
func (s *Service) VersionAt(ctx context.Context, t *table.Table, at time.Time) (int64, error) {
	version, found, err := s.DB.VersionAt(ctx, t.ID, at)
	// The log keeps the times of all versions that are younger than this.
	tooOld := s.Clock.Now().Sub(at) > t.Retention.RemovedFileSeconds.Duration()
	if err == nil && !found && version > 0 && tooOld {
		return 0, fault.Errorf(fault.VersionExpired, "the time %s is beyond retention.removedFileSeconds", at.Format(time.RFC3339))
	}
	return version, err
}

// Files lists the files of a version in byte order of path.
func (s *Service) Files(ctx context.Context, t *table.Table, q table.FileQuery) (page.Of[*datafile.Live], error) {
	if err := ident.CheckText("prefix", q.Prefix, objectkey.MaxKeyBytes); err != nil {
		return page.Of[*datafile.Live]{}, err
	}
	return s.DB.Files(ctx, t.ID, q)
}

// Partitions lists a table's partitions in order of key.
func (s *Service) Partitions(ctx context.Context, t *table.Table, r page.Range) (page.Of[*compaction.PartitionCounts], error) {
	if r.After == "" {
		if _, err := s.Writer.Await(ctx, t, t.Version); err != nil {
			return page.Of[*compaction.PartitionCounts]{}, err
		}
	}
	return s.DB.Partitions(ctx, t.ID, r)
}

// Offsets lists a table's stream offsets in order of source: those that an owner may move, or with "" all.
func (s *Service) Offsets(ctx context.Context, t *table.Table, r page.Range, owner string) (page.Of[txlog.Offset], error) {
	return s.DB.Offsets(ctx, t.ID, r, owner)
}

// Quarantined lists a table's quarantined files in order of path.
func (s *Service) Quarantined(ctx context.Context, t *table.Table, r page.Range) (page.Of[*datafile.Live], error) {
	return s.DB.Quarantined(ctx, t.ID, r)
}

// DeadLetters lists a table's dead letters in order of id.
func (s *Service) DeadLetters(ctx context.Context, t *table.Table, r page.Range) (page.Of[txlog.DeadLetter], error) {
	return s.DB.DeadLetters(ctx, t.ID, r)
}

// Parts yields the files that a large commit of the log keeps apart.
func (s *Service) Parts(ctx context.Context, t *table.Table, version int64, commit *txlog.Applied) iter.Seq2[txlog.Part, error] {
	return s.History.Parts(ctx, t.ID, version, commit)
}

// Log returns up to limit of the table's versions after a given one.
func (s *Service) Log(ctx context.Context, t *table.Table, after int64, limit int) (page.Of[history.Version], error) {
	var versions page.Of[history.Version]
	size := 0
	for version, err := range s.History.Read(ctx, t.ID, after, min(t.Version, after+int64(limit))) {
		if err != nil {
			return versions, err
		}
		versions.Items = append(versions.Items, version)
		versions.More = version.Version < t.Version
		size += version.Bytes
		if size >= maxLogBytes {
			break
		}
	}
	return versions, nil
}

// AwaitVersion waits until the deadline for a table to pass a version, and returns the table as it is then.
func (s *Service) AwaitVersion(ctx context.Context, t *table.Table, version int64, deadline <-chan struct{}) (*table.Table, error) {
	for {
		latest, changed := s.Cache.Watch(t.ID)
		if latest == nil {
			return nil, table.NoTable(t.Name)
		}
		if latest.Version > version {
			return latest, nil
		}
		select {
		case <-changed:
		case <-deadline:
			return latest, nil
		case <-ctx.Done():
			return latest, nil
		}
	}
}
