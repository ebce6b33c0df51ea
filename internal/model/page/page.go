// Package page describes the parts in which lists are read.
package page

import "iter"

// MaxBytes is the size from which a page takes no more items.
const MaxBytes = 8 << 20

// Range asks for up to Limit items that come after the one named After.
type Range struct {
	After string
	Limit int
}

// Of is a part of a list, bounded in count and in bytes.
type Of[T any] struct {
	Items []T
	More  bool
}

// All yields a whole list from a range on, read in pages that grow. name gives the Range.After that continues after an
// item.
func All[T any](first Range, name func(T) string, read func(Range) (Of[T], error)) iter.Seq2[T, error] {
	const maxLimit = 10_000
	return func(yield func(T, error) bool) {
		for r := first; ; r.Limit = min(4*r.Limit, maxLimit) {
			p, err := read(r)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range p.Items {
				r.After = name(item)
				if !yield(item, nil) {
					return
				}
			}
			if !p.More {
				return
			}
		}
	}
}

// Filter reads the page that a range has among the items that are kept.
func Filter[T any](r Range, name func(T) string, read func(Range) (Of[T], error), keep func(T) bool) (kept Of[T], err error) {
	for {
		p, err := read(r)
		if err != nil {
			return kept, err
		}
		for _, item := range p.Items {
			r.After = name(item)
			if keep(item) {
				kept.Items = append(kept.Items, item)
			}
		}
		if len(kept.Items) > 0 || !p.More {
			kept.More = p.More
			return kept, nil
		}
	}
}
