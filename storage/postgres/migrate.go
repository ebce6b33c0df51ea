package postgres

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	pgxmigrate "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/weir/weir/migrations"
)

// Migrate brings the schema up to date. Of replicas that start together, one migrates and the others wait.
func (db *DB) Migrate() error {
	source, err := iofs.New(migrations.Files, ".")
	if err != nil {
		return err
	}
	conn := stdlib.OpenDB(*db.pool.Config().ConnConfig)
	defer func() { _ = conn.Close() }()
	driver, err := pgxmigrate.WithInstance(conn, &pgxmigrate.Config{})
	if err != nil {
		return explain("migrating", err)
	}
	defer func() { _ = driver.Close() }()
	migrator, err := migrate.NewWithInstance("iofs", source, "pgx", driver)
	if err != nil {
		return err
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
		return fmt.Errorf("a newer release of Weir has migrated this database: %w", err)
	}
	return explain("migrating", err)
}
