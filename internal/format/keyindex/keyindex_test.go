package keyindex

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestAnIndexFindsWhatAMapDoes(t *testing.T) {
	// The last is too large for the heap, and has many rows of each key.
	for _, size := range []struct{ rows, keys int }{{0, 1}, {1, 1}, {500, 1000}, {200_000, 300_000}, {200_000, 3}} {
		dice, want := rand.New(rand.NewPCG(1, 0)), map[string][]uint64{}
		index, err := Build(func(add func(key, sequence []byte) error) (err error) {
			for position := 0; position < size.rows && err == nil; position++ {
				key := strconv.Itoa(dice.IntN(size.keys))
				want[key] = append(want[key], uint64(position))
				err = add([]byte(key), []byte(strconv.Itoa(position)))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		for n := range size.keys + 1 {
			var got []uint64
			key := strconv.Itoa(n)
			for row := range index.Find(NewKey([]byte(key))) {
				got = append(got, row.Position)
				if string(row.Sequence) != fmt.Sprint(row.Position) {
					t.Fatalf("%v: got %v", size, row)
				}
			}
			slices.Reverse(got)
			if !slices.Equal(got, want[key]) {
				t.Fatalf("%v: the key %s is at %v, want %v", size, key, got, want[key])
			}
		}
		if got := len(slices.Collect(index.All())); got != size.rows {
			t.Errorf("%v: it lists %d rows", size, got)
		}
		index.Close()
	}
}
