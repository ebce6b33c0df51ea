// Package ingest turns a request's rows into an ordinary commit.
//
// Most rows go into the table's stream, and become files after their commit. A large request has its
// files written here, and only a commit of them is queued.
package ingest

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/batching"
	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/rules/normalize"
	"github.com/weir/weir/internal/rules/throttle"
	"github.com/weir/weir/internal/service/tables"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/internal/support/solo"
)

// DB is what the service asks of Postgres.
type DB interface {
	ReopenPaths(ctx context.Context, t *table.Table, paths []string) error
}

// Deps are what the service works with.
type Deps struct {
	DB      DB
	Solo    *solo.Lock
	Commits *batching.Submitter
	Files   *transact.FileWriter
	Gauges  *pressure.Gauges
	Cache   *tablecache.Cache
	Tables  *tables.Service
	Metrics *metrics.Metrics
}

// Service takes rows.
type Service struct {
	Deps
	// small and large bound the memory of the requests that are being decoded.
	small, large *semaphore.Weighted
}

// New makes the service.
func New(deps Deps) *Service {
	return &Service{Deps: deps, small: semaphore.NewWeighted(int64(2 * runtime.GOMAXPROCS(0))), large: semaphore.NewWeighted(largeShares)}
}

// Request is rows as they came.
type Request struct {
	// ID may be empty.
	ID      string
	Author  txlog.Author
	Offsets []txlog.OffsetMove
	Body    []byte
	// ContentType, ContentEncoding and Delimiter are as the client gave them.
	ContentType, ContentEncoding, Delimiter string
	// Keep is told how much memory the request holds from then on, and may refuse that.
	Keep func(sizeBytes int64) error
	// Dedupe makes the digest of the body its id.
	Dedupe bool
	// Op, if set, is for the rows of a keyed table that have no _op.
	Op string

	// filesOnly means that no commit is made, so that the body needs no digest.
	filesOnly    bool
	events       bool
	op           packed.Op
	addedColumns []string
}

// Append queues the rows, and waits for their verdict until the deadline. After an error nothing was queued.
func (s *Service) Append(ctx context.Context, t *table.Table, request Request, deadline <-chan struct{}) (txlog.Receipt, error) {
	receipt, _, err := s.submit(ctx, t, &request, deadline)
	return receipt, err
}

func (s *Service) submit(ctx context.Context, t *table.Table, request *Request, deadline <-chan struct{}) (_ txlog.Receipt, commit txlog.Commit, err error) {
	var notQueued error
	err = s.Solo.Shared(ctx, func() (err error) {
		commit, notQueued, err = s.prepare(ctx, t, request)
		return err
	})
	if err != nil {
		s.countRefusal(fault.From(err).Code)
		return txlog.Receipt{}, commit, err
	}
	receipt := s.Commits.Submit(ctx, t, commit, notQueued, deadline)
	if receipt.Status == txlog.Refused {
		s.countRefusal(receipt.Error.Code)
	}
	receipt.Rows = commit.RowCount()
	return receipt, commit, nil
}

// prepare makes the commit. notQueued is why it cannot be queued now, though an earlier copy may have been.
func (s *Service) prepare(ctx context.Context, t *table.Table, request *Request) (_ txlog.Commit, notQueued, err error) {
	rows, err := s.read(ctx, t, request)
	if err != nil {
		return txlog.Commit{}, nil, err
	}
	defer rows.release()
	change := txlog.Change{Offsets: request.Offsets}
	sent := txlog.Rows{Count: rows.splitter.Rows, SchemaID: rows.table.Schemas.CurrentID, SpecID: rows.table.SpecID}
	if rows.events.Bytes() > 0 {
		sent.Salvage = new(rows.events.Salvage)
	}
	if request.Dedupe {
		request.ID = "body-" + rows.digest
	}
	if rows.fitStream {
		sent.Runs, sent.Files, sent.Chunks = rows.splitter.Runs(), rows.cost.Files, rows.cost.Chunks
		notQueued = request.Keep(int64(len(sent.Runs) + rows.events.Bytes()))
	} else {
		change.Add, notQueued = s.writeFiles(ctx, rows, "")
	}
	request.Body = nil
	commit := txlog.RowsCommit(cmp.Or(request.ID, ident.FreshID()), rows.digest, change, sent)
	commit.Sign(request.Author)
	return commit, notQueued, nil
}

// WriteFiles stores the rows as files, and leaves it to the caller to commit them.
func (s *Service) WriteFiles(ctx context.Context, t *table.Table, request Request) (files []datafile.File, err error) {
	request.filesOnly = true
	err = s.Solo.Shared(ctx, func() error {
		rows, err := s.read(ctx, t, &request)
		if err != nil {
			return err
		}
		defer rows.release()
		files, err = s.writeFiles(ctx, rows, request.ID)
		return err
	})
	if err != nil {
		s.countRefusal(fault.From(err).Code)
		return nil, err
	}
	if request.ID == "" {
		return files, nil
	}
	// The same key gives the same paths, and clean-up may have taken an earlier request's files there.
	return files, s.DB.ReopenPaths(ctx, t, datafile.PathsOf(files))
}

func (s *Service) writeFiles(ctx context.Context, rows *decoded, key string) ([]datafile.File, error) {
	// Each retry of a stopped writer would leave its files behind.
	admission := s.Gauges.Status(rows.table).Admission
	if admission.Gate == throttle.GateStopped {
		return nil, admission.Refusal(rows.table)
	}
	if rows.table.Keyed() {
		if err := rows.collapse(); err != nil {
			return nil, err
		}
	}
	var files []*transact.RowFile
	for _, group := range rows.splitter.Groups() {
		files = append(files, &transact.RowFile{Partition: group.Partition, Parts: group.Data()})
	}
	return s.Files.Store(ctx, rows.table, key, files)
}

func (s *Service) check(t *table.Table, request *Request) error {
	if t.Schema == nil {
		return fault.Invalidf("the table %q has no schema, and so takes only files: create one with a schema for rows", t.Name)
	}
	if err := request.readOp(t); err != nil {
		return err
	}
	if request.ID != "" {
		if err := ident.CheckID("id", request.ID); err != nil {
			return err
		}
	}
	if len(request.Offsets) > 0 {
		return normalize.For(t).Change(&txlog.Change{Offsets: request.Offsets})
	}
	return nil
}

func (s *Service) countRefusal(code fault.Code) {
	s.Metrics.RowRefusals.WithLabelValues(string(code)).Inc()
}
