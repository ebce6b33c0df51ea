// Package style tests the rules for Weir's source code that no linter checks. It is not offered to other programs.
package style
