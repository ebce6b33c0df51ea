package delta

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/postgres"
)

const (
	// holdFor outlasts the pause between ticks, so that a busy table stays with one replica.
	holdFor    = 4 * time.Second
	renewAfter = time.Second
)

// errTaken ends a pass over a table that another replica holds, or has moved on since the pass began.
var errTaken = errors.New("another replica publishes the table")

// pass is one replica's turn at one table.
type pass struct {
	*Publisher
	state
	table *table.Table
	claim postgres.DeltaClaim
	// heldByOther is as of the pass's start.
	heldByOther bool
	// storeTime is Postgres's clock at about openedAt.
	storeTime, openedAt, renewedAt time.Time
	// suspect is set from a PUT until a save shows that no other replica has moved on meanwhile.
	suspect bool
	worked  bool
}

func (p *Publisher) open(ctx context.Context, tableID string) (*pass, error) {
	row, err := p.catalog.DB.DeltaLog(ctx, tableID)
	if err != nil {
		return nil, err
	}
	me, now := p.catalog.Replica(), time.Now()
	s := &pass{
		Publisher: p, table: row.Table, heldByOther: row.Holder != "" && row.Holder != me,
		claim:     postgres.DeltaClaim{TableID: tableID, Revision: row.Revision, Holder: me, HoldFor: holdFor},
		storeTime: row.Now.UTC(), openedAt: now,
	}
	s.state, err = decodeState(row.State, s.storeTime)
	return s, err
}

func (s *pass) now() time.Time { return s.storeTime.Add(time.Since(s.openedAt)) }

func (s *pass) due(at time.Time) bool { return !s.now().Before(at) }

func (s *pass) run(ctx context.Context) (again bool, err error) {
	if s.suspect {
		if err := s.mend(ctx); err != nil {
			return false, err
		}
	}
	if !s.due(s.dueAt(s.table)) {
		return false, nil
	}
	if s.heldByOther {
		return false, errTaken
	}
	s.worked = true
	err = s.work(ctx)
	// Once another replica has moved on, clean-up may take the entries and files that this one was reading.
	if table.Is(err, table.VersionExpired) {
		if row, rowErr := s.catalog.DB.DeltaLog(ctx, s.table.ID); rowErr == nil && row.Revision != s.claim.Revision {
			err = errTaken
		}
	}
	return s.behind(s.table) || s.due(s.trimAt(s.table)), err
}

func (s *pass) work(ctx context.Context) error {
	if s.behind(s.table) {
		if err := s.tick(ctx); err != nil {
			return err
		}
	}
	var err error
	if s.due(s.checkpointAt(s.table)) {
		err = s.writeCheckpoint(ctx)
	}
	if err == nil && s.due(s.trimAt(s.table)) {
		err = s.trim(ctx)
	}
	return err
}

// hold keeps other replicas away during long work, and stops one that has been overtaken.
func (s *pass) hold(ctx context.Context) error {
	if time.Since(s.renewedAt) < renewAfter {
		return nil
	}
	s.renewedAt = time.Now()
	return verdict(s.catalog.DB.ClaimDeltaLog(ctx, s.claim, nil))
}

// keepHolding covers an upload, which has no pauses in which to call hold.
func (s *pass) keepHolding(ctx context.Context) (stop func()) {
	waiting, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for loop.Sleep(waiting, renewAfter) {
			_ = s.hold(ctx) // the next save tells if the hold was lost
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

func (s *pass) save(ctx context.Context) error {
	return s.saveWith(func(stored []byte) error { return verdict(s.catalog.DB.ClaimDeltaLog(ctx, s.claim, stored)) })
}

func (s *pass) saveWith(store func(stored []byte) error) error {
	stored, err := json.Marshal(s.state)
	if err != nil {
		return err
	}
	s.renewedAt = time.Now()
	if err := store(stored); err != nil {
		return err
	}
	s.claim.Revision++
	s.suspect = false
	return nil
}

func verdict(granted bool, err error) error {
	if err == nil && !granted {
		return errTaken
	}
	return err
}

// put writes an object of the Delta log, and returns its size.
func (s *pass) put(ctx context.Context, name string, write func(io.Writer) error) (size int64, err error) {
	var body spool
	defer body.discard()
	if err := write(&body); err != nil {
		return 0, err
	}
	if err := s.hold(ctx); err != nil {
		return 0, err
	}
	s.suspect = true
	defer s.keepHolding(ctx)()
	return body.size, s.catalog.Objects.Upload(ctx, s.folder().Join(name), body.reader(), body.size)
}

func (s *pass) folder() table.Location { return s.table.Location.Join(table.DeltaFolder) }
