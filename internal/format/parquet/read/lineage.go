package read

import (
	"context"
	"errors"
	"iter"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
)

// ErrOtherRows says that a file has more or fewer rows than its lineage.
var ErrOtherRows = errors.New("it does not have the rows that the log records for it")

// Run is the rows that one commit has in a file, packed.
type Run struct {
	Commit datafile.CommitRef
	Count  int64
	Rows   []byte
}

// Runs follows a lineage through a file that Weir has written, and returns the rows of the chosen commits.
func Runs(ctx context.Context, in parquet.Input, columns schema.Schema, lineage datafile.Lineage, chosen func(datafile.CommitRef) bool) (runs []Run, err error) {
	next, stop := iter.Pull2(lineage.Runs())
	defer stop()
	var left int64
	keeping := false
	err = OwnRows(ctx, in, columns, func(row []byte) error {
		if left == 0 {
			commit, count, more := next()
			if !more {
				return ErrOtherRows
			}
			left, keeping = count, chosen(commit)
			if keeping {
				runs = append(runs, Run{Commit: commit, Count: count})
			}
		}
		left--
		if keeping {
			run := &runs[len(runs)-1]
			run.Rows = append(run.Rows, row...)
		}
		return nil
	})
	_, _, more := next()
	if err == nil && (more || left > 0) {
		err = ErrOtherRows
	}
	return runs, err
}
