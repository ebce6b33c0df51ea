package pgpool

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	pgxmigrate "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/weir/weir/migrations"
)

// ErrMigrationBlocked says that a migration could not get its locks. Nothing has changed, and it can be tried again.
var ErrMigrationBlocked = errors.New("a backup or a long transaction keeps the migration from locking its tables")

// Migrate brings the schema up to date. Of replicas that start together, one migrates and the others wait.
func (p *Pool) Migrate() error {
	source, err := iofs.New(migrations.Files, ".")
	if err != nil {
		return fmt.Errorf("reading the migrations: %w", err)
	}
	conn := stdlib.OpenDB(*p.Config().ConnConfig, stdlib.OptionAfterConnect(declareLevel))
	defer func() { _ = conn.Close() }()
	driver, err := pgxmigrate.WithInstance(conn, &pgxmigrate.Config{})
	if err != nil {
		return Explain("migrating", err)
	}
	defer func() { _ = driver.Close() }()
	migrator, err := migrate.NewWithInstance("iofs", source, "pgx", driver)
	if err != nil {
		return fmt.Errorf("preparing the migrations: %w", err)
	}
	err = migrator.Up()
	dirty, ok := errors.AsType[migrate.ErrDirty](err)
	if ok {
		// A replica died in mid-migration. Each one is atomic and safe to repeat, so step back and run it again.
		before := dirty.Version - 1
		if before == 0 {
			before = database.NilVersion
		}
		err = migrator.Force(before)
		if err == nil {
			err = migrator.Up()
		}
	}
	switch {
	case err == nil || errors.Is(err, migrate.ErrNoChange):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("a newer release of Weir has migrated this database, and an older one cannot start on it")
	case isLockTimeout(err):
		return ErrMigrationBlocked
	}
	return Explain("migrating", err)
}

func isLockTimeout(err error) bool {
	failed, ok := errors.AsType[database.Error](err)
	if !ok {
		return false
	}
	refusal, ok := errors.AsType[*pgconn.PgError](failed.OrigErr)
	return ok && refusal.Code == LockNotAvailable
}
