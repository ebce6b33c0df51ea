// Package faults holds the tests that run Weir as real processes and break things around it: a seeded storm of faults
// with an independent checker, outages of each store, steps of the clock, shutdown, clustered Redis and TLS.
//
//	go test ./internal/test/faults                                  all of it, with one short storm
//	WEIR_SOAK_SEEDS=20 go test ./internal/test/faults -run Soak -v  20 long storms
//	WEIR_SOAK_SEED=123 go test ./internal/test/faults -run Soak -v  one of them again
//
// A seed fixes the choice of faults and the writers' dice, but not how the processes interleave. With -artifacts, the
// processes' logs are kept.
package faults
