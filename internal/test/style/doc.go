// Package style tests the rules for Weir's source code that no linter checks.
package style
