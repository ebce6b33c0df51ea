package vector

import (
	"errors"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

func TestAVectorComesBackOrIsFoundDamaged(t *testing.T) {
	want := []uint64{0, 3, 4, 5, 70_000, 1 << 33}
	v, object := Encode("id", roaring64.BitmapOf(want...))
	got, err := Decode(object)
	if err != nil || !slices.Equal(got.ToArray(), want) || v.Rows != 6 || v.Bytes != int64(len(object)-Offset-FrameBytes) {
		t.Fatalf("got %v as %+v, and %v", got, v, err)
	}
	for i := Offset + 4; i < len(object); i++ {
		damaged := slices.Clone(object)
		damaged[i]++
		_, flipErr := Decode(damaged)
		_, cutErr := Decode(object[:i])
		if !errors.Is(flipErr, ErrDamaged) || !errors.Is(cutErr, ErrDamaged) {
			t.Errorf("at byte %d: got %v and %v", i, flipErr, cutErr)
		}
	}
}
