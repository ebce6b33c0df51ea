// Package uitest tests the dashboard and the API explorer in a real browser.
//
// WEIR_TEST_SCREENSHOTS names a folder in which the browser tests leave pictures.
package uitest
