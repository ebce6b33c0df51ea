package txlog

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// The model keeps, for every version, the commits that are in effect.
func TestAVerdictFollowsAnySeriesOfUndos(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		inEffect := []map[int64]bool{{}}
		commits := map[int64]Verdict{}
		var undos []UndoRecord
		for range rapid.IntRange(1, 25).Draw(t, "versions") {
			version := int64(len(inEffect))
			next := maps.Clone(inEffect[version-1])
			earlier := rapid.Int64Range(0, version-1).Draw(t, "earlier")
			by := rapid.SampledFrom([]string{"ann", "bo"}).Draw(t, "by")
			undo := UndoRecord{Version: version, ID: "undo", By: "admin"}
			switch rapid.IntRange(0, 4).Draw(t, "step") {
			case 0:
				undo.RestoredTo = &earlier
				next = maps.Clone(inEffect[earlier])
			case 1:
				undo.Reverted = &Selector{FromVersion: earlier, ToVersion: max(1, version-1), By: by}
				maps.DeleteFunc(next, func(v int64, _ bool) bool { return v >= earlier && commits[v].By == by })
			case 2:
				if len(undos) == 0 {
					continue
				}
				// Only the newest undo can be reverted. Commits since then stay.
				last := undos[len(undos)-1].Version
				undo.Reverted = &Selector{FromVersion: last, ToVersion: last}
				maps.DeleteFunc(next, func(v int64, _ bool) bool { return v < last })
				maps.Copy(next, inEffect[last-1])
			default:
				commits[version] = Verdict{Version: version, By: by}
				next[version] = true
			}
			if undo.RestoredTo != nil || undo.Reverted != nil {
				undos = append(undos, undo)
			}
			inEffect = append(inEffect, next)
		}
		for version, verdict := range commits {
			later := slices.DeleteFunc(slices.Clone(undos), func(u UndoRecord) bool { return u.Version < version })
			stands := verdict.AfterUndos("table", "id", later).Rejection == nil
			if stands != inEffect[len(inEffect)-1][version] {
				t.Fatalf("the commit of version %d stands: %t", version, stands)
			}
		}
	})
}
