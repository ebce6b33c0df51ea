package table

import (
	"strings"
	"unicode/utf8"
)

// isText reports whether Postgres can store s.
func isText(s string) bool { return utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 }
