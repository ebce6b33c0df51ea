// Package deltalog publishes each table that has a schema as a Delta table.
//
// Besides the rules of package publish, this must hold: versions are written in order, and only what lies before a
// recorded checkpoint is deleted. A replica that has lost its lease may still put a trimmed version, which misleads no
// reader, or an old _last_checkpoint. It repairs both. In case it dies first, _last_checkpoint is also checked from time to time.
package deltalog

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/service/publish"
	"github.com/weir/weir/storage/objects"
)

// The format's own points of a pass, for a loop.Hook.
const (
	VersionWritten    = "delta: version written"
	CheckpointWritten = "delta: checkpoint written"
	HintWritten       = "delta: hint written"
	Trimmed           = "delta: trimmed"
)

// DB is what the format asks of Postgres.
type DB interface {
	Vectors(ctx context.Context, tableID string, version int64, paths []string) (map[string]datafile.Vector, error)
	Files(ctx context.Context, tableID string, q table.FileQuery) (page.Of[*datafile.Live], error)
}

// Objects is what the format asks of the tables' locations, besides the PUTs of its pass.
type Objects interface {
	Get(ctx context.Context, at objectkey.Location, maxBytes int64) ([]byte, error)
	Put(ctx context.Context, at objectkey.Location, data []byte) error
	List(ctx context.Context, prefix objectkey.Location, after string) iter.Seq2[objects.Info, error]
	Delete(ctx context.Context, bucket string, keys []string) error
}

// Format is Delta as a publish.Format.
type Format struct {
	DB      DB
	Objects Objects
	History *history.Reader
	Health  *health.Reporter
}

// Name implements publish.Format.
func (Format) Name() string { return table.DeltaCursor }

// Covers implements publish.Format.
func (Format) Covers(t *table.Table) bool { return t.Schema != nil }

// Open implements publish.Format.
func (f Format) Open(pass *publish.Pass, stored []byte) (publish.Publication, error) {
	decoded, err := decodeState(stored, pass.Now())
	decoded.pullBack(pass.Now())
	return &deltaLog{Format: f, state: decoded, pass: pass}, err
}

// deltaLog is one table's Delta log during a pass.
type deltaLog struct {
	Format
	state
	pass *publish.Pass
}

func (l *deltaLog) State() ([]byte, error) { return json.Marshal(l.state) }

func (l *deltaLog) DueAt() time.Time { return l.dueAt(l.pass.Table, l.pass.Lead()) }

func (l *deltaLog) Behind() bool {
	return l.behind(l.pass.Table) || l.pass.Released && !l.Published.Releases
}

func (l *deltaLog) Maintain(ctx context.Context) error {
	if l.pass.Due(l.checkpointAt(l.pass.Table)) {
		if err := l.writeCheckpoint(ctx); err != nil {
			return fmt.Errorf("writing a checkpoint: %w", err)
		}
	}
	if l.pass.Due(l.trimAt(l.pass.Table, l.pass.Lead())) {
		if err := l.trim(ctx); err != nil {
			return fmt.Errorf("trimming the Delta log: %w", err)
		}
	}
	if l.pass.Due(l.hintCheckAt()) {
		if err := l.recheckHint(ctx); err != nil {
			return fmt.Errorf("checking %s: %w", delta.HintName, err)
		}
	}
	return nil
}

func (l *deltaLog) Repair(ctx context.Context) error {
	if l.Checkpoint.Version > 0 {
		if err := l.Objects.Put(ctx, l.folder().Join(delta.HintName), l.Checkpoint.hint()); err != nil {
			return err
		}
	}
	if l.Floor == 0 {
		return nil
	}
	_, err := l.deleteBefore(ctx, l.Floor)
	return err
}

func (l *deltaLog) folder() objectkey.Location { return l.pass.Table.Location.Join(delta.Folder) }

// encoder encodes the objects of a step, from nothing but what is recorded or can never change.
func (l *deltaLog) encoder(of step) *delta.Encoder {
	return delta.NewEncoder(l.pass.Table, delta.Step{
		Through: of.Through, At: of.At, CreatedAt: l.CreatedAt, ColumnsAfter: l.columnsAfter(l.pass.Table, of.SchemaID),
		SchemaID: of.SchemaID, Rules: of.Rules, Codec: of.Codec, Zoned: of.Zoned,
	})
}
