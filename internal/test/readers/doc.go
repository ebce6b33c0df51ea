// Package readers tests that real engines read rightly what real writers have written, from the commit on.
package readers
