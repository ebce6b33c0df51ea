package checkpoint

import (
	"iter"

	"github.com/weir/weir/internal/model/datafile"
)

// Change adds a file at a path, or removes the path if File is nil.
type Change struct {
	Path string
	File *datafile.Live
}

// Changes is a list of changes in byte order of path, one at most for each. It ends after an error.
type Changes = iter.Seq2[Change, error]

// Adding turns files into the changes that add them.
func Adding(files Files) Changes {
	return func(yield func(Change, error) bool) {
		for file, err := range files {
			if err != nil {
				yield(Change{}, err)
				return
			}
			if !yield(Change{Path: file.Path, File: file}, nil) {
				return
			}
		}
	}
}

// Layer lays one list of changes over another: where both name a path, the upper wins.
func Layer(upper, lower Changes) Changes {
	return func(yield func(Change, error) bool) {
		next, stop := iter.Pull2(upper)
		defer stop()
		above, err, more := next()
		for below, belowErr := range lower {
			for belowErr == nil && err == nil && more && above.Path < below.Path {
				if !yield(above, nil) {
					return
				}
				above, err, more = next()
			}
			if belowErr != nil {
				err = belowErr
			}
			if err != nil {
				break
			}
			if (!more || above.Path != below.Path) && !yield(below, nil) {
				return
			}
		}
		for ; err == nil && more; above, err, more = next() {
			if !yield(above, nil) {
				return
			}
		}
		if err != nil {
			yield(Change{}, err)
		}
	}
}

// Overlay yields the files of base with the changes applied.
func Overlay(changes Changes, base Files) Files {
	return func(yield func(*datafile.Live, error) bool) {
		for change, err := range Layer(changes, Adding(base)) {
			if (err != nil || change.File != nil) && !yield(change.File, err) {
				return
			}
		}
	}
}
