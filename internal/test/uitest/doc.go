// Package uitest tests what operators look at: the dashboard and the API explorer in a real browser, and the
// monitoring files against real metrics.
//
// WEIR_TEST_SCREENSHOTS names a folder in which the browser tests leave pictures.
package uitest
