package strictjson

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/fault"
)

// CheckShape refuses JSON that would take far more memory decoded than it does as text. Malformed JSON passes, so that
// decoding can explain it. maxItems bounds all lists together; maxPerRequest is the limit that users know.
func CheckShape(data []byte, maxPerRequest, maxItems int) error {
	const maxDepth = 128
	if len(data) < 2*maxItems {
		return nil // too short to hold that many, and the fields that may nest check their own depth
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(data, byteOrderMark)), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for items := 0; ; {
		kind, _ := dec.StackIndex(dec.StackDepth()) // of the list or object that the next token is in
		token, err := dec.ReadToken()
		if err != nil {
			return nil //nolint:nilerr // the end, or a fault for decoding to name
		}
		if kind == '[' && token.Kind() != ']' {
			items++
		}
		if items > maxItems {
			return fault.Errorf(fault.TooLarge, "the body's lists have over %d items; a request may hold %d commits or files", maxItems, maxPerRequest)
		}
		if dec.StackDepth() > maxDepth {
			return fault.Invalidf("the body is nested more than %d deep", maxDepth)
		}
	}
}
