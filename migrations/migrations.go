// Package migrations embeds Weir's Postgres schema for golang-migrate.
//
// A released migration is never edited. Each one must be safe to run twice, since a replica may die between running
// it and recording that it did.
package migrations

import "embed"

// Files holds the migrations.
//
//go:embed *.sql
var Files embed.FS
