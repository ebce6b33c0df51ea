// Package contain holds tests that one bad item, one huge piece of work or one sick store does not stop a table, and that default
// settings give no silent wrong result.
//
// They run weir as a process. With WEIR_TEST_RELEASED set they run the last release instead, which shows that they can
// fail.
package contain
