// Package table holds Weir's domain types and the pure rules that change them. It does no I/O, and is not offered
// to other programs.
//
// A State is the part of one table that a change needs. Storage loads it while holding the table's head row, the
// methods here decide, and storage saves what they changed. These hold after every method:
//
//   - a live file is locked by at most one job, and an unfinished job's inputs are all live and locked by it;
//   - only a leased job has a token;
//   - the counts of the head and of each partition equal a recount of the files and jobs.
package table
