package arrowstream

import (
	"bytes"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

func schemaBytes(t *testing.T, s *arrow.Schema) []byte {
	t.Helper()
	var message bytes.Buffer
	if err := ipc.NewWriter(&message, ipc.WithSchema(s)).Close(); err != nil {
		t.Fatal(err)
	}
	return message.Bytes()
}

func TestSoundSchemasAreRead(t *testing.T) {
	for _, columns := range []int{1, maxDescribedBytes/itemBytes + 1} {
		want := arrow.NewSchema(slices.Repeat([]arrow.Field{{Type: arrow.Null}}, columns), nil)
		message := schemaBytes(t, want)
		for framing, message := range map[string][]byte{"with a marker": message, "without": message[4:]} {
			if got, err := Schema(message); err != nil || !want.Equal(got) {
				t.Errorf("%d columns, %s: got another schema, or %v", columns, framing, err)
			}
		}
	}
}

// Any byte may be the top of a count, which the library would allocate for.
func TestEveryDamagedByteOfASchemaIsSurvived(t *testing.T) {
	keys := arrow.NewMetadata([]string{"key"}, []string{"value"})
	sound := schemaBytes(t, arrow.NewSchema([]arrow.Field{{Name: "l", Type: arrow.ListOf(arrow.BinaryTypes.StringView), Metadata: keys}}, &keys))
	for i := range sound {
		damaged := slices.Clone(sound)
		damaged[i] = 0x7f
		if got, err := Schema(damaged); err == nil && got.NumFields() > 1 {
			t.Errorf("byte %d: got %d fields from one", i, got.NumFields())
		}
	}
}
