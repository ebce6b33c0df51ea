package icebergmeta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/netting"
	"github.com/weir/weir/internal/service/history"
)

const (
	// A step ends with the version that reaches one of these bounds.
	maxStepChanges, maxStepBytes = 64, 4 << 20
	// Beyond so many versions, and one more for every filesPerVersion files, reading the log would take too long. A table's
	// first load has no readers to keep a chain for.
	maxFirstLag, maxLag, filesPerVersion = 2000, 50_000, 50
	// Commits share a snapshot only within snapshotSpan, so travel in time is right to that.
	snapshotSpan = time.Minute

	stepTimeout, timeoutPerFile = time.Minute, time.Millisecond
	concurrentPuts              = 8
)

// errStartAfresh says that the metadata cannot be brought up to date from the log.
var errStartAfresh = errors.New("the metadata must be made from the live files")

// pass is one try at changing a table's state.
type pass struct {
	*Publisher
	*state
	table *table.Table
	now   time.Time
	// stored is the state as it was read, and revision its row's.
	stored   []byte
	revision int64
	codec    *iceberg.Codec
	released bool
	// lostArchive names one that is to be dropped, with those before it.
	lostArchive string
	// lost is set once an object that the state names has been found missing.
	lost bool
	// puts run while the step goes on.
	puts *errgroup.Group
}

func (p *Publisher) open(ctx context.Context, tableID string) (*pass, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	row, err := p.DB.Publication(ctx, tableID, publication)
	if err != nil {
		return nil, err
	}
	if row.Deleted && !row.Released {
		return nil, table.ErrDeleted
	}
	opened := &pass{Publisher: p, table: row.Table, now: row.Now.UTC(), stored: row.State, revision: row.Revision, released: row.Released}
	opened.state, err = decodeState(row.State)
	return opened, err
}

func (p *pass) folder() objectkey.Location { return p.table.Location.Join(iceberg.Folder) }

func isLost(err error) bool { return errors.Is(err, fs.ErrNotExist) }

func (p *pass) get(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return p.Objects.Get(ctx, p.folder().Join(name), math.MaxInt32)
}

// put starts to store an object, and returns its name. The name starts with the time, so that a sweep can list old objects first.
func (p *pass) put(ctx context.Context, ending string, data []byte) string {
	name := timePrefix(p.now) + "-" + ident.NewID() + ending
	p.puts.Go(func() error { return p.Objects.Put(ctx, p.folder().Join(name), data) })
	return name
}

func timePrefix(at time.Time) string { return fmt.Sprintf("%013d", at.UnixMilli()) }

// publishUntilSaved writes metadata. If another replica has saved first, it reloads and retries.
func (p *pass) publishUntilSaved(ctx context.Context) (*Published, error) {
	published, err := p.step(ctx)
	if published == nil && err == nil {
		return p.catchUp(ctx, p.table.ID)
	}
	return published, err
}

// step writes the next metadata. It returns nil if another replica has saved first.
func (p *pass) step(ctx context.Context) (published *Published, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout+time.Duration(p.table.Files)*timeoutPerFile)
	defer cancel()
	p.puts = new(errgroup.Group)
	p.puts.SetLimit(concurrentPuts)
	defer p.puts.Wait() //nolint:errcheck // Its error matters only below, before the state is saved.
	if p.codec, err = iceberg.NewCodec(p.table); err != nil {
		return nil, err
	}
	if err := p.advance(ctx); err != nil {
		return nil, err
	}
	p.Archives = p.Archives[1+slices.IndexFunc(p.Archives, func(a archive) bool { return a.Name == p.lostArchive }):]
	if err := p.keepTagged(ctx); err != nil {
		return nil, err
	}
	p.expire(p.table, p.earliest())
	if err := p.archiveOldest(ctx); err != nil {
		return nil, err
	}
	p.Revision = p.table.Revision
	p.Settings = iceberg.SettingsDigest(p.table)
	p.At, p.Since = cmp.Or(p.At, p.now), cmp.Or(p.Since, p.now)
	if p.newest().At.After(p.At) {
		p.At = p.newest().At
	}
	metadata, err := iceberg.Metadata(p.table, p.history())
	if err != nil {
		return nil, err
	}
	p.Metadata = p.put(ctx, "/"+iceberg.MetadataName(p.revision), metadata)
	if err := p.puts.Wait(); err != nil {
		return nil, fmt.Errorf("writing Iceberg metadata: %w", err)
	}
	saved, err := p.save(ctx)
	if !saved {
		return nil, err
	}
	return &Published{Location: p.folder().Join(p.Metadata).String(), Metadata: metadata, state: p.state}, nil
}

// save also records when the next sweep is due.
func (p *pass) save(ctx context.Context) (saved bool, err error) {
	if p.Mark.At.IsZero() {
		p.Mark = mark{At: p.now, Kept: p.objects()}
	}
	encoded, err := json.Marshal(p.state)
	if err != nil {
		return false, err
	}
	return p.DB.LeasePublication(ctx, p.lease(), encoded)
}

func (p *pass) lease() table.PublicationLease {
	return table.PublicationLease{TableID: p.table.ID, Name: publication, Revision: p.revision, For: p.Mark.dueIn(p.table, p.earliest())}
}

// advance adds the snapshots for some or all of the versions that the state lacks.
func (p *pass) advance(ctx context.Context) (err error) {
	err = p.follow(ctx)
	if !errors.Is(err, errStartAfresh) && !isLost(err) && !fault.Is(err, fault.VersionExpired) {
		return err
	}
	lost := p.lost || isLost(err)
	if p.state, err = decodeState(p.stored); err != nil {
		return err
	}
	if lost {
		p.Snapshots, p.Archives = nil, nil
	}
	return p.startAfresh(ctx)
}

func (p *pass) follow(ctx context.Context) error {
	t, lag := p.table, int64(maxFirstLag)
	netted := netting.Log{Options: netting.Options{Alone: func(c *txlog.Applied) bool { return c.Base != nil }}}
	if p.stored != nil {
		lag, netted.MaxSpan = maxLag, snapshotSpan
	}
	if p.lost || p.Through < t.TrimmedVersion || t.Version-p.Through > lag+t.Files/filesPerVersion {
		return errStartAfresh
	}
	var firstChange *txlog.Entry
	size, start := 0, p.Through
	for version, err := range p.History.ReadFiles(ctx, t.ID, p.Through, t.Version) {
		if errors.Is(err, history.ErrDamaged) {
			return errStartAfresh
		}
		if err != nil {
			return err
		}
		// A large version has a step to itself, since its parts are not netted.
		if version.Large() && p.Through > start {
			break
		}
		p.Through, p.At = version.Version, version.ShownAt()
		if slices.ContainsFunc(version.Commits, func(c txlog.Applied) bool { return c.Overflow.Removed > maxRemovedByName }) {
			// An incremental reader may skip an overwrite, and must not miss an append with it.
			hidesAppend := slices.ContainsFunc(version.Commits, func(c txlog.Applied) bool { return c.Kind() == txlog.Appending && len(c.Added) > 0 })
			return p.rebuild(ctx, version.Version, version.CommittedAt, !hidesAppend)
		}
		for i := range version.Commits {
			netted.Add(&version.Commits[i], &version.Entry)
			if firstChange == nil && version.Commits[i].Kind() == txlog.Changing {
				firstChange = &version.Entry
			}
		}
		size += version.Bytes
		if version.Large() || size >= maxStepBytes || len(netted.Changes()) >= maxStepChanges {
			break
		}
	}
	changes := netted.Changes()
	// A commit that might have changed rows needs a snapshot even if it has not, or no writer could show that it has seen it.
	if len(changes) == 0 && firstChange != nil {
		changes = append(changes, &netting.Change{First: firstChange.Version, RowsFrom: firstChange.Version, FirstAt: firstChange.CommittedAt, LastAt: p.At})
	}
	for i := range changes {
		if err := p.apply(ctx, changes[i:]); err != nil {
			return err
		}
	}
	return nil
}

// startAfresh gives up on the log, and makes a snapshot of the live files.
func (p *pass) startAfresh(ctx context.Context) error {
	// The versions that it lacks came after the last that it has, at times that are not known.
	firstMissed, since := p.Through+1, p.At
	p.Through, p.At = p.table.Version, p.now
	for version, err := range p.History.ReadFiles(ctx, p.table.ID, max(0, p.Through-1), p.Through) {
		if err == nil {
			p.At = version.ShownAt()
		}
	}
	return p.rebuild(ctx, firstMissed, since, false)
}
