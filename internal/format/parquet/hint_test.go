package parquet

import (
	"bytes"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// Any byte may be the top of a count, which the library would allocate for.
func TestEveryDamagedByteOfAHintIsSurvived(t *testing.T) {
	keys := arrow.NewMetadata([]string{"key"}, []string{"value"})
	sound := arrow.NewSchema([]arrow.Field{{Name: "l", Type: arrow.ListOf(arrow.BinaryTypes.StringView), Metadata: keys}}, &keys)
	var message bytes.Buffer
	must(t, ipc.NewWriter(&message, ipc.WithSchema(sound)).Close())
	if got := decodeHints(message.Bytes()); !sound.Equal(got) {
		t.Fatalf("got %v, want %v", got, sound)
	}
	for i := range message.Len() {
		damaged := slices.Clone(message.Bytes())
		damaged[i] = 0x7f
		if got := decodeHints(damaged); got != nil && got.NumFields() > 1 {
			t.Errorf("byte %d: got %d fields from one", i, got.NumFields())
		}
	}
}
