// Package engines tests the catalog with Spark. It needs Java, and runs only with WEIR_TEST_ENGINES=1.
package engines
