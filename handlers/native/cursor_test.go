package native

import (
	"testing"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
)

func FuzzCursor(f *testing.F) {
	f.Add(cursor{List: "files", After: "a/é", Version: 7}.String())
	f.Add(cursor{List: "files", After: "\x00"}.String())
	f.Add(cursor{List: "jobs"}.String())
	f.Add("not a cursor")
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parseCursor("files", nil, &text)
		if err != nil {
			if !fault.Is(err, fault.InvalidRequest) {
				t.Fatalf("a bad cursor is answered with %v", err)
			}
			return
		}
		again, err := parseCursor("files", nil, new(at.String()))
		if err != nil || again.After != at.After || again.Version != at.Version || ident.CheckText("", at.After, maxCursorBytes) != nil {
			t.Fatalf("%+v comes back as %+v, %v", at, again, err)
		}
	})
}
