// Package compat holds the tests of Weir's two promises, against the real program of the last release:
//
//  1. A program written against a release keeps working: clients_test.go, replies_test.go, flags_test.go.
//  2. Whatever a release stored opens whole in every later one: stored_*_test.go.
//
// rolling_test.go and upgrade_test.go run both versions side by side. The tests reach Weir as its users do, and use SQL
// only to see what is stored or to set a scene. They are skipped if the history lacks the release, unless
// WEIR_TEST_STRICT is 1.
//
// The release refuses to start on a database that a later version has migrated, so its replicas must start first.
package compat
