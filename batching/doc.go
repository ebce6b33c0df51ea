// Package batching is the commit path.
//
// This package takes a request from its commits to its receipts. Each step has a package of its own:
//
//	intake    gets commits past the throttle and into their table's stream
//	flush     runs the workers that take batches from the streams
//	transact  is the commit operation: it judges a batch and appends it to the log
//	verdicts  tells waiting requests what has come of their commits
//	answer    decides, from all that is known by then, what a request is told
//	pressure  follows each table's queue and backlog, for the throttle
//
// What must hold:
//
//   - a request registers for its verdicts before its commits are queued, so it misses none;
//   - once a commit may be queued, its answer is its verdict, accepted, or unavailable;
//   - an entry leaves the stream only after all its commits have been judged, so a crash at any step means a replay,
//     and a replay finds the verdicts of the first run.
package batching
