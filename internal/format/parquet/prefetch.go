package parquet

import (
	"context"
	"errors"
)

// Each of these holds at most readAheadBytes, and its footer.
const maxPrefetchedFiles = 6

type opener func(context.Context, Input) (*inputFile, error)

type openedFile struct {
	file *inputFile
	err  error
}

// eachFile visits the inputs in order while it opens the next few. It goes on past bad inputs and returns them all,
// telling visit whether there has been one. Any other error stops it.
func eachFile(ctx context.Context, inputs []Input, open opener, visit func(f *inputFile, spoiled bool) error) (bad []error, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var queue []chan openedFile
	defer func() {
		cancel()
		for _, result := range queue {
			opened := <-result
			if opened.err == nil {
				opened.file.close()
			}
		}
	}()
	for len(inputs)+len(queue) > 0 {
		for ; len(inputs) > 0 && len(queue) < maxPrefetchedFiles; inputs = inputs[1:] {
			result := make(chan openedFile, 1)
			queue = append(queue, result)
			go func(in Input) {
				f, err := open(ctx, in)
				result <- openedFile{f, err}
			}(inputs[0])
		}
		opened := <-queue[0]
		queue = queue[1:]
		err := opened.err
		if err == nil {
			err = visit(opened.file, len(bad) > 0)
			opened.file.close()
		}
		switch {
		case ctx.Err() != nil:
			return bad, ctx.Err()
		case errors.As(err, new(BadInputError)):
			bad = append(bad, err)
		case err != nil:
			return bad, err
		}
	}
	return bad, nil
}
