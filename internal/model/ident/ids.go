// Package ident makes and checks the ids, names and other text that Weir stores.
package ident

import (
	"crypto/sha256"
	"encoding/hex"
)

// Digest identifies a sequence of bytes.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return string(hex.AppendEncode(make([]byte, 0, 2*sha256.Size), sum[:]))
}

// OwnName stands in the log for commits that Weir makes by itself. No token can have it.
const OwnName = "weir"

// FreshID mints an id for a commit that came without one.
func FreshID() string { return RandomHex(32) }

// IDLength is the length of a table's id. Stores build keys by appending to an id, so all have one length.
const IDLength = 12

// NewID mints an id for a table or a stage.
func NewID() string { return RandomHex(IDLength) }
