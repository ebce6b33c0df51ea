package table

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxListItems bounds the items of all lists in one request together.
const MaxListItems = 10 * MaxItems

// CheckShape refuses JSON that would take far more memory decoded than it does as text. Malformed JSON passes, so that
// decoding can explain it.
func CheckShape(data []byte, maxItems int) error {
	const maxDepth = 128
	if len(data) < 2*maxItems {
		return nil // too short to hold that many, and the fields that may nest check their own depth
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(data, byteOrderMark)), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for items := 0; ; {
		kind, _ := dec.StackIndex(dec.StackDepth())
		token, err := dec.ReadToken()
		if err != nil {
			return nil //nolint:nilerr // the end, or a fault for decoding to name
		}
		if kind == '[' && token.Kind() != ']' {
			items++
		}
		if items > maxItems {
			return Errorf(TooLarge, "the body's lists have over %d items; a request may hold %d commits or files", maxItems, MaxItems)
		}
		if dec.StackDepth() > maxDepth {
			return Invalidf("the body is nested more than %d deep", maxDepth)
		}
	}
}
