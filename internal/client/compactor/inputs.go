package compactor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/merge"
	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/objects"
)

const (
	concurrentChecks = 8
	// maxCachedBytes bounds the small inputs that a job keeps in memory between checking and merging them.
	maxCachedBytes = 16 << 20
)

// inputs opens the job's files in the object store.
func (a *attempt) inputs(location objectkey.Location, columns schema.Schema) []parquet.Input {
	inputs := make([]parquet.Input, len(a.job.Inputs))
	for i, file := range a.job.Inputs {
		cached := new(atomic.Pointer[bytes.Reader])
		inputs[i] = parquet.Input{Name: file.Path, Size: file.Size, Open: func(ctx context.Context) (parquet.Source, error) {
			var from io.ReaderAt = a.Objects.Reader(ctx, location.Join(file.Path))
			if file.Size <= maxCachedBytes/int64(len(inputs)) {
				from = cachingReader{from: from, size: file.Size, cached: cached}
			}
			return meteredReader{from, &a.meter}, nil
		}}
		inputs[i].HasDropped = a.job.HasDropped
		// Any other file may come from another table, whose ids would put its values into the wrong columns.
		if i < len(a.job.HasFieldIDs) && a.job.HasFieldIDs[i] {
			inputs[i].Columns = columns
		}
	}
	return inputs
}

// readVectors has the inputs skip their deleted rows.
func (a *attempt) readVectors(ctx context.Context, location objectkey.Location, inputs []parquet.Input) error {
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(concurrentChecks)
	for i, file := range a.job.Inputs {
		if file.DeletedRows > 0 {
			reads.Go(func() (err error) {
				inputs[i].Skip, err = vector.ReadAt(ctx, a.Objects, location.Join(file.DeletionVector), file.DeletedRows)
				return err
			})
		}
	}
	return reads.Wait()
}

// cachingReader caches a read of the whole object, because requests are most of the cost of merging small files.
type cachingReader struct {
	from   io.ReaderAt
	size   int64
	cached *atomic.Pointer[bytes.Reader]
}

func (r cachingReader) ReadAt(p []byte, offset int64) (int, error) {
	whole := r.cached.Load()
	if whole != nil {
		return whole.ReadAt(p, offset)
	}
	n, err := r.from.ReadAt(p, offset)
	if offset == 0 && int64(n) == r.size {
		r.cached.Store(bytes.NewReader(bytes.Clone(p[:n])))
	}
	return n, err
}

// survey reads the footers. It names every input that has none, or not the number of rows that it was committed with.
// The server would reject each result of such a job, without knowing which file is to blame.
func (a *attempt) survey(ctx context.Context, location objectkey.Location, inputs []parquet.Input, into *merge.Survey) error {
	faults := make([]error, len(inputs))
	group, checking := errgroup.WithContext(ctx)
	group.SetLimit(concurrentChecks)
	for i, input := range inputs {
		group.Go(func() error {
			err := loop.Guard(a.log, func() error { return checkInput(checking, into, input, a.job.Inputs[i].Rows) })
			if parquet.BadInputs(err) != nil || refusalOf(err) != nil {
				faults[i] = err
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return a.blameRefused(ctx, location, faults)
}

// blameRefused joins the faults of the inputs. An input that the store refused is a bad one only if the store still
// serves another: otherwise the keys may be wrong, and no input is blamed.
func (a *attempt) blameRefused(ctx context.Context, location objectkey.Location, faults []error) error {
	var refused error
	for i, err := range faults {
		refusal := refusalOf(err)
		if refusal != nil {
			refused = err
			faults[i] = parquet.BadInputError{Name: a.job.Inputs[i].Path, Err: refusal}
		}
	}
	if refused == nil {
		return errors.Join(faults...)
	}
	sound := slices.Index(faults, nil)
	if sound < 0 {
		return refused
	}
	// It is read again, since the keys may have been revoked after its check.
	witness := a.Objects.Reader(ctx, location.Join(a.job.Inputs[sound].Path))
	if _, err := witness.ReadAt(make([]byte, 1), 0); err != nil {
		return err
	}
	return errors.Join(faults...)
}

// refusalOf finds the store's refusal in an error that blames no input yet.
func refusalOf(err error) *objects.Refusal {
	if parquet.BadInputs(err) != nil {
		return nil
	}
	refusal, _ := errors.AsType[*objects.Refusal](err)
	return refusal
}

func checkInput(ctx context.Context, survey *merge.Survey, input parquet.Input, rows int64) error {
	found, err := survey.Add(ctx, input)
	if err != nil {
		return err
	}
	if found != rows {
		return parquet.BadInputError{Name: input.Name, Err: fmt.Errorf("it has %d rows, but was committed with %d", found, rows)}
	}
	return nil
}
