package read

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/format/parquet"
)

// Each of these holds at most readAheadBytes, and a footer that takes at most maxPrefetchedBytes.
const maxPrefetchedFiles, maxPrefetchedBytes = 6, 6 << 20

type openedFile struct {
	input parquet.Input
	file  *File
	err   error
}

// inTurn gives the file its whole allowance. One with a large footer is opened only now.
func (o openedFile) inTurn(ctx context.Context, how access) (*File, error) {
	if errors.Is(o.err, errReadMemory) {
		return openFile(ctx, o.input, how)
	}
	if o.err == nil {
		o.file.memory.limitBytes = how.limitBytes
	}
	return o.file, o.err
}

// EachFile visits the inputs in order while it opens the next few. It goes on past bad inputs and returns them all,
// telling visit whether there has been one. Any other error stops it.
func EachFile(ctx context.Context, inputs []parquet.Input, how access, visit func(f *File, spoiled bool) error) (bad []error, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var queue []chan openedFile
	defer func() {
		cancel()
		for _, result := range queue {
			opened := <-result
			if opened.err == nil {
				opened.file.Close()
			}
		}
	}()
	for len(inputs)+len(queue) > 0 {
		for ; len(inputs) > 0 && len(queue) < maxPrefetchedFiles; inputs = inputs[1:] {
			result := make(chan openedFile, 1)
			queue = append(queue, result)
			go func(in parquet.Input) {
				f, err := openFile(ctx, in, access{readAhead: how.readAhead, limitBytes: maxPrefetchedBytes})
				result <- openedFile{in, f, err}
			}(inputs[0])
		}
		f, err := (<-queue[0]).inTurn(ctx, how)
		queue = queue[1:]
		if err == nil {
			err = visit(f, len(bad) > 0)
			f.Close()
		}
		switch {
		case ctx.Err() != nil:
			return bad, ctx.Err()
		case errors.As(err, new(parquet.BadInputError)):
			bad = append(bad, err)
		case err != nil:
			return bad, err
		}
	}
	return bad, nil
}
