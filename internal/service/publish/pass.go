package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
)

// Never is a DueAt that is later than any work.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// errTaken ends a pass over a table that another replica has leased, or has published since the pass began.
var errTaken = errors.New("another replica publishes the table")

// Pass is one replica's turn at one table.
type Pass struct {
	// Table is as it was when the pass began.
	Table *table.Table
	// Released is set if the format must hand the table over to other writers.
	Released bool

	publisher   *Publisher
	publication Publication
	lease       table.PublicationLease
	clock       pgclock.Clock
	renewedAt   time.Time
	// unconfirmed is set from a PUT until a save shows that no other replica has moved on meanwhile.
	unconfirmed bool
	worked      bool
	// deleted is set for a pass that finishes a deleted table.
	deleted bool
}

// Now is Postgres's clock.
func (p *Pass) Now() time.Time { return p.clock.Now() }

// Due reports whether a time has come.
func (p *Pass) Due(at time.Time) bool { return !p.Now().Before(at) }

// Lead is how far Postgres's clock is ahead of this machine's. A deletion must wait that much longer.
func (p *Pass) Lead() time.Duration { return p.clock.Lead() }

// Reached tells the test hook of a point in the format's own work.
func (p *Pass) Reached(point string) error { return p.publisher.Hook.Pass(point) }

// open reads the table and its publication, which stays nil if the format does not cover the table.
func (p *Pass) open(ctx context.Context, tableID string) (leasedByOther bool, err error) {
	format := p.publisher.format
	row, err := p.publisher.DB.Publication(ctx, tableID, format.Name())
	if err != nil {
		return false, err
	}
	if row.Deleted != p.deleted {
		return false, table.ErrDeleted
	}
	p.Table = row.Table
	p.Released = row.Released
	p.clock.Set(row.Now.UTC())
	p.lease = table.PublicationLease{TableID: tableID, Name: format.Name(), Revision: row.Revision, Holder: p.publisher.Replica, For: leaseFor}
	wanted := !row.Deleted || !row.Drained && p.Table.HasCursor(format.Name())
	if wanted && format.Covers(p.Table) {
		p.publication, err = format.Open(p, row.State)
	}
	return row.Holder != "" && row.Holder != p.lease.Holder, err
}

// run does what is due, and returns when there will be more.
func (p *Pass) run(ctx context.Context, tableID string) (dueAt time.Time, err error) {
	leasedByOther, err := p.open(ctx, tableID)
	if err != nil || p.publication == nil {
		return Never, err
	}
	if err := p.repair(ctx); err != nil {
		return Never, err
	}
	if err := p.catchUpCursor(ctx); err != nil {
		return Never, err
	}
	if !p.Due(p.publication.DueAt()) {
		return p.publication.DueAt(), nil
	}
	if leasedByOther {
		return Never, errTaken
	}
	p.worked = true
	err = p.work(ctx)
	// Once another replica has moved on, clean-up may take the entries and files that this one was reading.
	if fault.Is(err, fault.VersionExpired) && errors.Is(p.checkRevision(ctx), errTaken) {
		return Never, errTaken
	}
	return p.publication.DueAt(), err
}

// catchUpCursor moves the cursor past what was published while the table was deleted.
func (p *Pass) catchUpCursor(ctx context.Context) error {
	if p.publication.Behind() || !p.Table.HasCursor(p.lease.Name) || p.Table.Cursors[p.lease.Name] >= p.Table.WrittenThrough() {
		return nil
	}
	return p.saveAndMoveCursor(ctx, p.Table.WrittenThrough())
}

func (p *Pass) repair(ctx context.Context) error {
	if !p.unconfirmed {
		return nil
	}
	if err := p.publication.Repair(ctx); err != nil {
		return fmt.Errorf("undoing late writes: %w", err)
	}
	// The repair itself may have come too late.
	if err := p.checkRevision(ctx); err != nil {
		return err
	}
	p.unconfirmed = false
	return nil
}

// checkRevision returns errTaken if another replica has saved since this pass last did.
func (p *Pass) checkRevision(ctx context.Context) error {
	row, err := p.publisher.DB.Publication(ctx, p.Table.ID, p.lease.Name)
	return takenUnless(row.Revision == p.lease.Revision, err)
}

func (p *Pass) work(ctx context.Context) error {
	if p.publication.Behind() {
		if err := p.step(ctx); err != nil {
			return err
		}
	}
	return p.publication.Maintain(ctx)
}

func (p *Pass) step(ctx context.Context) error {
	if err := p.addCursor(ctx); err != nil {
		return err
	}
	step, err := p.publication.NextStep(ctx)
	if err != nil {
		return err
	}
	if !step.Resumed {
		if err := p.Save(ctx); err != nil {
			return err
		}
		if err := p.Reached(Recorded); err != nil {
			return err
		}
	}
	if err := step.Write(ctx); err != nil {
		return err
	}
	if err := p.saveAndMoveCursor(ctx, step.WrittenThrough); err != nil {
		return err
	}
	return p.Reached(Published)
}

// addCursor holds clean-up back before a format first reads the table.
func (p *Pass) addCursor(ctx context.Context) error {
	if p.Table.HasCursor(p.lease.Name) {
		return nil
	}
	state, err := p.publisher.Gate.Decide(ctx, p.Table.ID, tablestate.Need{}, func(state *tablestate.State) error {
		retention.MoveCursor(state, p.lease.Name, 0)
		return nil
	})
	if err != nil {
		return err
	}
	p.Table = state.Table
	return nil
}

// Put writes an object at a path below the table's location, and returns its size.
func (p *Pass) Put(ctx context.Context, path string, write func(io.Writer) error) (size int64, err error) {
	body := p.publisher.spools.New()
	defer body.Close()
	if err := write(body); err != nil {
		return 0, err
	}
	if err := p.Renew(ctx); err != nil {
		return 0, err
	}
	p.unconfirmed = true
	stop := p.keepRenewing(ctx)
	defer stop()
	return body.Size(), p.publisher.Objects.Upload(ctx, p.Table.Location.Join(path), body.Reader(), body.Size())
}
