package arrowstream

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// minItemBytes is less than any field or key takes in a message, unless it shares its bytes with another.
const minItemBytes = 16

// MaxSchemaBytes is about the most memory that Schema takes for a message of a size.
func MaxSchemaBytes(messageBytes int) int { return messageBytes * itemBytes / minItemBytes }

// Schema reads a stream's first message, as Parquet's footers keep it. Its size alone bounds how many fields it may have.
func Schema(message []byte) (*arrow.Schema, error) {
	marker := []byte{0xff, 0xff, 0xff, 0xff}
	if !bytes.HasPrefix(message, marker) {
		message = slices.Concat(marker, message) // Arrow wrote none before 0.15
	}
	stream := New(bytes.NewReader(message), len(message))
	stream.checker.bytesLeft = MaxSchemaBytes(len(message))
	reader, err := stream.Open()
	if err != nil {
		return nil, err
	}
	return reader.Schema(), nil
}
