package readers

import (
	_ "embed"
	"fmt"
	"testing"

	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed testdata/shapes.py
var shapesScript string

func TestRandomChangesOfShapeKeepEveryValueInItsColumn(t *testing.T) {
	for seed := range 4 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			l, name := newLake(t), fmt.Sprint("seed", seed)
			stop := l.Compactor()
			icebergtest.NewPyIceberg(l.env, l.URL, shapesScript).Alone().Run("random_changes", name, "40")
			stop()
			l.AwaitPublished(name)
			weirtest.Equal(t, "the last error", l.Table(name).LastError, "")
			weirtest.Equal(t, "parked jobs", l.Table(name).ParkedJobs, 0)
		})
	}
}
