package table

import (
	"maps"
	"testing"

	"pgregory.net/rapid"
)

func TestAnAlterationLeadsFromBeforeToAfterAndSparesTheRest(t *testing.T) {
	words := rapid.SampledFrom([]string{"", "a", "b", "c"})
	settings := rapid.Custom(func(r *rapid.T) Settings {
		s := DefaultSettings()
		s.SortBy = rapid.SliceOfN(words, 0, 1).Draw(r, "sortBy")
		s.Iceberg.Appends = rapid.SampledFrom([]string{Auto, Strict}).Draw(r, "appends")
		s.Catalog.Properties = rapid.MapOf(words, words).Draw(r, "properties")
		s.Catalog.Docs = rapid.MapOf(rapid.IntRange(1, 2), words).Draw(r, "docs")
		return s
	})
	rapid.Check(t, func(r *rapid.T) {
		before, after := settings.Draw(r, "before"), settings.Draw(r, "after")
		alteration := AlterationOf(&before, &after)
		shared := maps.Clone(before.Catalog.Properties)
		shared["set meanwhile"], after.Catalog.Properties["set meanwhile"] = "x", "x"
		before.Catalog.Properties = shared
		copied := maps.Clone(shared)
		alteration.Apply(&before)
		if left := AlterationOf(&before, &after); !left.IsZero() || !maps.Equal(shared, copied) {
			r.Fatalf("%+v is left to do, and a shared map is %q", left, shared)
		}
	})
}
