package main

import (
	"context"
	"fmt"

	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
)

// duckDBCopy is what came of a COPY statement.
type duckDBCopy struct {
	Seconds float64
	Rows    int64
}

func runCopy(ctx context.Context, site *rig.Site, statement string) (duckDBCopy, error) {
	return rig.RunScript[duckDBCopy](ctx, site, rig.DuckDB, commonScript+duckDBCopyScript, statement)
}

// copyWithDuckDB times DuckDB writing the files that match a pattern as one Parquet object.
func (b *bench) copyWithDuckDB(ctx context.Context, site *rig.Site, inputs string, output objectkey.Location, codec table.Codec, rows int64) (sample, error) {
	copied, err := runCopy(ctx, site, fmt.Sprintf("COPY (FROM '%s') TO '%s' (FORMAT parquet, COMPRESSION %s)", inputs, output, codec))
	if err != nil {
		return sample{}, err
	}
	if copied.Rows != rows {
		return sample{}, fmt.Errorf("copied %d rows of %d", copied.Rows, rows)
	}
	object, err := b.rig.Objects.Stat(ctx, output)
	return sample{seconds: copied.Seconds, bytes: float64(object.Size)}, err
}
