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

// errTaken ends a pass over a table that another replica holds, or has moved on since the pass began.
var errTaken = errors.New("another replica publishes the table")

// Pass is one replica's turn at one table.
type Pass struct {
	// Table is as it was when the pass began.
	Table *table.Table
	// Released is set if the format must hand the table over to other writers.
	Released bool

	publisher   *Publisher
	publication Publication
	hold        table.PublicationLease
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

// Lead is how far Postgres's clock is ahead of this machine's. What deletes anything must wait that much longer.
func (p *Pass) Lead() time.Duration { return p.clock.Lead() }

// Step reports a step of the format's own to the test hook.
func (p *Pass) Step(step string) error { return p.publisher.Hook.Pass(step) }

// open reads the table and its publication, which stays nil if the format does not cover the table.
func (p *Pass) open(ctx context.Context, tableID string) (heldByOther bool, err error) {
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
	p.hold = table.PublicationLease{TableID: tableID, Name: format.Name(), Revision: row.Revision, Holder: p.publisher.Replica, For: holdFor}
	wanted := !row.Deleted || !row.Drained && p.Table.HasCursor(format.Name())
	if wanted && format.Covers(p.Table) {
		p.publication, err = format.Open(p, row.State)
	}
	return row.Holder != "" && row.Holder != p.hold.Holder, err
}

// run does what is due, and returns when there will be more.
func (p *Pass) run(ctx context.Context, tableID string) (dueAt time.Time, err error) {
	heldByOther, err := p.open(ctx, tableID)
	if err != nil || p.publication == nil {
		return Never, err
	}
	if err := p.mend(ctx); err != nil {
		return Never, err
	}
	if err := p.catchUpCursor(ctx); err != nil {
		return Never, err
	}
	if !p.Due(p.publication.DueAt()) {
		return p.publication.DueAt(), nil
	}
	if heldByOther {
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
	if p.publication.Behind() || !p.Table.HasCursor(p.hold.Name) || p.Table.Cursors[p.hold.Name] == p.Table.Version {
		return nil
	}
	return p.saveAndMoveCursor(ctx, p.Table.Version)
}

func (p *Pass) mend(ctx context.Context) error {
	if !p.unconfirmed {
		return nil
	}
	if err := p.publication.Mend(ctx); err != nil {
		return fmt.Errorf("undoing late writes: %w", err)
	}
	// The mending may have been late too.
	if err := p.checkRevision(ctx); err != nil {
		return err
	}
	p.unconfirmed = false
	return nil
}

// checkRevision returns errTaken if another replica has saved since this pass last did.
func (p *Pass) checkRevision(ctx context.Context) error {
	row, err := p.publisher.DB.Publication(ctx, p.Table.ID, p.hold.Name)
	return takenUnless(row.Revision == p.hold.Revision, err)
}

func (p *Pass) work(ctx context.Context) error {
	if p.publication.Behind() {
		if err := p.tick(ctx); err != nil {
			return err
		}
	}
	return p.publication.Maintain(ctx)
}

func (p *Pass) tick(ctx context.Context) error {
	if err := p.addCursor(ctx); err != nil {
		return err
	}
	tick, err := p.publication.NextTick(ctx)
	if err != nil {
		return err
	}
	if !tick.Resumed {
		if err := p.Save(ctx); err != nil {
			return err
		}
		if err := p.Step(Recorded); err != nil {
			return err
		}
	}
	if err := tick.Write(ctx); err != nil {
		return err
	}
	if err := p.saveAndMoveCursor(ctx, tick.Through); err != nil {
		return err
	}
	return p.Step(Published)
}

// addCursor holds clean-up back before a format first reads the table.
func (p *Pass) addCursor(ctx context.Context) error {
	if p.Table.HasCursor(p.hold.Name) {
		return nil
	}
	state, err := p.publisher.Gate.Decide(ctx, p.Table.ID, tablestate.Need{}, func(state *tablestate.State) error {
		retention.MoveCursor(state, p.hold.Name, 0)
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
	if err := p.Hold(ctx); err != nil {
		return 0, err
	}
	p.unconfirmed = true
	stop := p.keepHolding(ctx)
	defer stop()
	return body.Size(), p.publisher.Objects.Upload(ctx, p.Table.Location.Join(path), body.Reader(), body.Size())
}
