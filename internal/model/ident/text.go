package ident

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/model/fault"
)

const (
	maxNameBytes = 63
	MaxIDBytes   = 128
)

// IsText reports whether Postgres can store s.
func IsText(s string) bool { return utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 }

// CheckText refuses what Postgres cannot store, and text longer than maxBytes.
func CheckText(field, s string, maxBytes int) error {
	if !IsText(s) {
		return fault.Invalidf("%s must be UTF-8 without NUL", field)
	}
	if len(s) > maxBytes {
		return fault.Invalidf("%s has %d bytes; the limit is %d", field, len(s), maxBytes)
	}
	return nil
}

// Clip turns any string into storable text of about maxBytes at most.
func Clip(s string, maxBytes int) string {
	if len(s) > maxBytes {
		s = s[:maxBytes]
	}
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// CheckName refuses what cannot name a table, a stage or a group.
func CheckName(field, name string) error {
	if !isWord(name, maxNameBytes, "_-") || name != strings.ToLower(name) {
		return fault.Invalidf("%s %.80q must match [a-z0-9][a-z0-9_-]{0,62}", field, name)
	}
	return nil
}

// CheckID refuses what cannot identify a commit or a transaction.
func CheckID(field, id string) error {
	if !isWord(id, MaxIDBytes, "._:-") {
		return fault.Invalidf("%s %.140q must match [A-Za-z0-9][A-Za-z0-9._:-]{0,127}", field, id)
	}
	return nil
}

// isWord reports whether s is ASCII letters and digits, with marks allowed after the first.
func isWord(s string, maxBytes int, marks string) bool {
	for i := range len(s) {
		c := s[i]
		plain := 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || 'A' <= c && c <= 'Z'
		if !plain && (i == 0 || strings.IndexByte(marks, c) < 0) {
			return false
		}
	}
	return s != "" && len(s) <= maxBytes
}

// RandomHex returns an unguessable string of the given even length.
func RandomHex(length int) string {
	random := make([]byte, length/2)
	_, _ = rand.Read(random) // documented never to fail
	return hex.EncodeToString(random)
}
