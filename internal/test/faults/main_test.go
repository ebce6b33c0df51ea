package faults

import (
	"testing"

	"github.com/weir/weir/internal/test/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }
