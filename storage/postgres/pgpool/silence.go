package pgpool

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// watchInterval is how long a change runs before watch checks its connection, and the time between checks.
	watchInterval = 2 * time.Second
	// backendKey names the server's process id among a connection's data. A pooler makes up the one in the handshake.
	backendKey = "backend"
)

func noteBackend(ctx context.Context, conn *pgx.Conn) error {
	var backend int32
	err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&backend)
	conn.PgConn().CustomData()[backendKey] = backend
	return err
}

// watch closes a transaction's connection if Postgres turns out to have no such transaction, as after a failover that
// left the socket open. A timeout could not tell that from a large change.
func (p *Pool) watch(ctx context.Context, conn *pgx.Conn) (stop func()) {
	socket := conn.PgConn().Conn()
	backend, _ := conn.PgConn().CustomData()[backendKey].(int32)
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	timer := time.AfterFunc(watchInterval, func() {
		defer close(done)
		for !p.abandoned(ctx, backend) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(watchInterval):
			}
		}
		_ = socket.Close()
		p.Reset() // the pool's other connections go to the same server
	})
	return func() {
		cancel()
		if !timer.Stop() {
			<-done
		}
	}
}

// abandoned reports whether a backend is gone or has no transaction. It asks over a new connection, since any in the
// pool may be dead too. If it cannot tell, it returns false.
func (p *Pool) abandoned(ctx context.Context, backend int32) bool {
	// Checks take turns, or a slow Postgres would get a second connection for each one in the pool.
	if p.checking.Acquire(ctx, 1) != nil {
		return false
	}
	defer p.checking.Release(1)
	ctx, cancel := context.WithTimeout(ctx, 2*watchInterval)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, p.Config().ConnConfig)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close(ctx) }()
	var working bool
	err = conn.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM pg_stat_activity
			WHERE pid = $1 AND pid <> pg_backend_pid() AND (state <> 'idle' OR state_change > now() - interval '1 second'))`,
		backend).Scan(&working)
	return err == nil && !working
}

// WithChange gives work a watched connection, and undoes what it has not committed.
func (p *Pool) WithChange(ctx context.Context, work func(*pgxpool.Conn) error) error {
	conn, err := p.Acquire(ctx)
	if err != nil {
		return Explain("beginning a change", err)
	}
	stopWatching := p.watch(ctx, conn.Conn())
	defer func() {
		// Should this fail too, Release closes the connection, which also ends the transaction.
		if conn.Conn().PgConn().TxStatus() != 'I' {
			_, _ = conn.Exec(ctx, `ROLLBACK`)
		}
		stopWatching()
		conn.Release()
	}()
	return work(conn)
}
