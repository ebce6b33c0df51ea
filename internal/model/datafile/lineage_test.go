package datafile

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestALineageGivesBackItsRuns(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var builder LineageBuilder
		var want, got [][3]int64
		version := dice.Int64N(1 << 40)
		for range dice.IntN(20) {
			version += dice.Int64N(3)
			commit, rows := CommitRef{version, dice.IntN(10_000)}, 1+dice.Int64N(1000)
			builder.Add(commit, rows)
			want = append(want, [3]int64{version, int64(commit.Position), rows})
		}
		var stored File
		if err := json.Unmarshal(AppendJSON(nil, File{Path: "a", Lineage: builder.Lineage}), &stored); err != nil {
			t.Fatal(err)
		}
		for commit, rows := range stored.Lineage.Runs() {
			got = append(got, [3]int64{commit.Version, int64(commit.Position), rows})
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
