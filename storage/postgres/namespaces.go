package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// inNamespace selects the tables of the namespace $1.
const inNamespace = `deleted_at IS NULL AND CASE WHEN $1 = 'default' THEN strpos(name, '.') = 0 ELSE starts_with(name, $1 || '.') END`

// changeNames runs a transaction during which no other table or namespace comes, goes or is renamed.
func (db *DB) changeNames(ctx context.Context, change func(pgx.Tx) error) error {
	return db.pool.Transact(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT FROM installation WHERE only_row FOR NO KEY UPDATE`); err != nil {
			return err
		}
		return change(tx)
	})
}

// Namespaces lists their names in order.
func (db *DB) Namespaces(ctx context.Context, r page.Range) (page.Of[string], error) {
	return pgrow.ReadPage(ctx, "listing namespaces", db.pool, r.Limit, pgx.RowTo[string], `
		SELECT name FROM (SELECT name FROM namespaces UNION SELECT 'default') n WHERE name > $1 ORDER BY name LIMIT $2`, r.After, r.Limit+1)
}

// Namespace returns its properties.
func (db *DB) Namespace(ctx context.Context, name string) (map[string]string, error) {
	properties, err := readNamespace(ctx, db.pool, name)
	return properties, pgpool.Explain("reading a namespace", err)
}

func readNamespace(ctx context.Context, q pgpool.Querier, name string) (map[string]string, error) {
	properties := map[string]string{}
	err := q.QueryRow(ctx, `SELECT properties FROM namespaces WHERE name = $1`, name).Scan(&properties)
	switch {
	case !errors.Is(err, pgx.ErrNoRows):
		return properties, err
	case name == ident.DefaultNamespace:
		return properties, nil
	}
	return nil, ident.NoNamespace(name)
}

// CreateNamespace makes one that does not exist.
func (db *DB) CreateNamespace(ctx context.Context, name string, properties map[string]string) error {
	created, err := db.exec(ctx, "creating a namespace", `
		INSERT INTO namespaces SELECT $1, $2 WHERE $1 <> 'default' ON CONFLICT DO NOTHING`, name, properties)
	if err == nil && created == 0 {
		return fault.About(name, fault.NamespaceExists, "the namespace %q exists")
	}
	return err
}

// AlterNamespace lets change write into its properties.
func (db *DB) AlterNamespace(ctx context.Context, name string, change func(map[string]string) error) error {
	return pgpool.Explain("altering a namespace", db.changeNames(ctx, func(tx pgx.Tx) error {
		properties, err := readNamespace(ctx, tx, name)
		if err != nil {
			return err
		}
		if err := change(properties); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `INSERT INTO namespaces VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET properties = $2`, name, properties)
		return err
	}))
}

// DropNamespace deletes one that has no tables.
func (db *DB) DropNamespace(ctx context.Context, name string) error {
	return pgpool.Explain("dropping a namespace", db.changeNames(ctx, func(tx pgx.Tx) error {
		var member string
		if err := tx.QueryRow(ctx, `SELECT coalesce(min(name), '') FROM tables WHERE `+inNamespace, name).Scan(&member); err != nil {
			return err
		}
		if member != "" {
			return fault.About(name, fault.NamespaceNotEmpty, "the namespace %q still has tables, such as %q", member)
		}
		tag, err := tx.Exec(ctx, `DELETE FROM namespaces WHERE name = $1`, name)
		if err == nil && tag.RowsAffected() == 0 {
			return ident.NoNamespace(name)
		}
		return err
	}))
}

// NamesWithSchemas lists in order the tables of a namespace that have a schema.
func (db *DB) NamesWithSchemas(ctx context.Context, namespace string, r page.Range) (page.Of[string], error) {
	return pgrow.ReadPage(ctx, "listing a namespace", db.pool, r.Limit, pgx.RowTo[string], `
		SELECT name FROM tables WHERE `+inNamespace+` AND name > $2 AND json_typeof(settings->'schema') = 'array' ORDER BY name LIMIT $3`,
		namespace, r.After, r.Limit+1)
}

// RenameTable gives a table a free name in a namespace that exists.
func (db *DB) RenameTable(ctx context.Context, id, name string) (t *table.Table, err error) {
	err = db.changeNames(ctx, func(tx pgx.Tx) error {
		namespace, _ := ident.SplitName(name)
		if _, err := readNamespace(ctx, tx, namespace); err != nil {
			return err
		}
		if err := checkNameFree(ctx, tx, name); err != nil {
			return err
		}
		t, err = pgrow.ScanTableAnd(tx.QueryRow(ctx, `
			WITH used AS (INSERT INTO used_names VALUES ($2) ON CONFLICT DO NOTHING)
			UPDATE tables SET name = $2, revision = revision + 1 WHERE id = $1 AND deleted_at IS NULL RETURNING `+pgrow.TableColumns, id, name))
		return err
	})
	return t, pgpool.Explain("renaming a table", err)
}

func checkNameFree(ctx context.Context, tx pgx.Tx, name string) error {
	var taken bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM tables WHERE name = $1 AND deleted_at IS NULL)`, name).Scan(&taken)
	if taken {
		return fault.About(name, fault.TableExists, "the table %q exists")
	}
	return err
}

func ensureNamespace(ctx context.Context, tx pgx.Tx, tableName string) error {
	namespace, _ := ident.SplitName(tableName)
	_, err := tx.Exec(ctx, `INSERT INTO namespaces SELECT $1::text WHERE $1 <> 'default' ON CONFLICT DO NOTHING`, namespace)
	return err
}
