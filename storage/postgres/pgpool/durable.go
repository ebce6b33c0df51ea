package pgpool

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// durableSettings make a COMMIT wait for the disk and for synchronous standbys. Only remote_apply is stronger than on.
// It is set too, so that a reload of the server's settings cannot lower it. noteCancelledWait needs the warnings.
const durableSettings = `
	SELECT set_config('synchronous_commit',
		CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);
	SET client_min_messages = warning`

// cancelledWaitKey marks, among a connection's data, that its last COMMIT did not wait for the standby.
const cancelledWaitKey = "cancelledWait"

var errCancelledWait = errors.New("the wait for a synchronous standby was cancelled")

// Risks lists the ways in which Postgres's settings could lose commits, and that no session can make up for.
func (p *Pool) Risks(ctx context.Context) ([]string, error) {
	return Collect(ctx, "reading its settings", p, pgx.RowTo[string], `
		SELECT 'Postgres can lose committed commits if its machine crashes: set fsync on' WHERE current_setting('fsync') = 'off'`)
}

// noteCancelledWait catches the only sign of a cancelled wait for a standby: the COMMIT succeeds, with a warning. That
// has no code of its own, and its text may be translated.
func noteCancelledWait(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" {
		conn.CustomData()[cancelledWaitKey] = true
	}
}

// CommitDurably calls commit, and fails unless the synchronous standbys have what that committed on conn.
func CommitDurably(conn *pgxpool.Conn, commit func() error) error {
	data := conn.Conn().PgConn().CustomData()
	delete(data, cancelledWaitKey)
	if err := commit(); err != nil {
		return err
	}
	if data[cancelledWaitKey] != nil {
		return errCancelledWait
	}
	return nil
}

// Transact runs work in a transaction, and commits that durably.
func (p *Pool) Transact(ctx context.Context, work func(pgx.Tx) error) error {
	return p.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		return CommitDurably(conn, func() error { return pgx.BeginFunc(ctx, conn, work) })
	})
}

// ReadDurably sends a batch of reads. If they found something, it then waits until the synchronous standbys have that:
// a commit whose own wait was cut short, by a cancel or a restart, is visible although a failover would lose it.
func (p *Pool) ReadDurably(ctx context.Context, reads *pgx.Batch, found func() bool) error {
	// One connection does both steps, or the second could go to the next primary.
	conn, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	var hasStandbys bool
	reads.Queue(`SELECT current_setting('synchronous_standby_names') <> ''`).QueryRow(func(row pgx.Row) error { return row.Scan(&hasStandbys) })
	err = conn.SendBatch(ctx, reads).Close()
	if err != nil || !hasStandbys || !found() {
		return err
	}
	// Locking a row is a write, so its commit waits until the standbys have all that came before. This lock blocks nobody.
	return CommitDurably(conn, func() error {
		_, err := conn.Exec(ctx, `SELECT FROM installation WHERE only_row FOR KEY SHARE`)
		return err
	})
}

// ReadOneDurably is readDurably for a query of one row, which is waited for only if it matters. Without a row it returns nil.
func ReadOneDurably[T any](ctx context.Context, p *Pool, scan pgx.RowToFunc[*T], matters func(*T) bool, sql string, args ...any) (*T, error) {
	var found []*T
	var reads pgx.Batch
	reads.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		found, err = pgx.CollectRows(rows, scan)
		return err
	})
	err := p.ReadDurably(ctx, &reads, func() bool { return len(found) > 0 && matters(found[0]) })
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}
