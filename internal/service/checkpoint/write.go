package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
)

const (
	maxChunkFiles = 4096
	maxChunkBytes = 1 << 20
	// A remnant smaller than this is joined with the next chunk, so that removals do not leave a trail of tiny ones.
	minChunkFiles = maxChunkFiles / 16
)

// write applies a generation's changes to its base checkpoint and stores the result, renewing the lease meanwhile. It
// rewrites only the chunks that the changes touch.
func (s *Store) write(ctx context.Context, g generation) (ref table.CheckpointRef, err error) {
	renewals, ctx := errgroup.WithContext(ctx)
	writing, done := context.WithCancel(ctx)
	defer done()
	renewals.Go(func() error {
		for loop.Sleep(writing, table.CheckpointLease/4) {
			if err := g.renew(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	w := &writer{store: s, generation: g, manifest: Manifest{FormatVersion: formatVersion}}
	err = w.merge(ctx, g.base, g.content.Changes(ctx))
	if err == nil {
		ref, err = put(ctx, w, w.manifest)
	}
	done()
	return ref, cmp.Or(renewals.Wait(), err)
}

type writer struct {
	store      *Store
	generation generation
	manifest   Manifest
	objects    int
	// pending are the files of the next chunk, which is not yet stored.
	pending      []chunkFile
	pendingBytes int
}

func (w *writer) merge(ctx context.Context, base table.CheckpointRef, changes Changes) error {
	manifest, err := w.store.Manifest(ctx, base)
	if err != nil {
		return err
	}
	next, stop := iter.Pull2(changes)
	defer stop()
	change, err, more := next()
	// through yields the changes up to a path, or with "" all that are left.
	through := func(last string) Changes {
		return func(yield func(Change, error) bool) {
			for more && (err != nil || last == "" || change.Path <= last) && yield(change, err) {
				change, err, more = next()
			}
		}
	}
	for i, chunk := range manifest.Chunks {
		touched := more && (err != nil || change.Path <= chunk.Last)
		remnant := len(w.pending) > 0 && len(w.pending) < minChunkFiles
		growing := more && i == len(manifest.Chunks)-1 && chunk.Files < maxChunkFiles/2
		if touched || remnant || growing {
			if err := w.rewrite(ctx, chunk, through(chunk.Last)); err != nil {
				return err
			}
			continue
		}
		if err := w.flush(ctx); err != nil {
			return err
		}
		w.manifest.Chunks = append(w.manifest.Chunks, chunk)
	}
	if err := w.add(ctx, Overlay(through(""), each(nil))); err != nil {
		return err
	}
	return w.flush(ctx)
}

func (w *writer) rewrite(ctx context.Context, chunk Chunk, changes Changes) error {
	files, err := w.store.chunk(ctx, chunk)
	if err != nil {
		return err
	}
	return w.add(ctx, Overlay(changes, each(files)))
}

func each(files []*datafile.Live) Files {
	return func(yield func(*datafile.Live, error) bool) {
		for _, file := range files {
			if !yield(file, nil) {
				return
			}
		}
	}
}

func (w *writer) add(ctx context.Context, files Files) error {
	for file, err := range files {
		if err == nil && (len(w.pending) == maxChunkFiles || w.pendingBytes >= maxChunkBytes) {
			err = w.flush(ctx)
		}
		if err != nil {
			return err
		}
		w.pending = append(w.pending, chunkFile{file.Path, file.Size, file.Rows, jsontext.Value(file.Partition), file.Stats, file.ETag, file.Traits, file.Vector, file.AddedVersion})
		w.pendingBytes += len(file.Path) + len(file.Partition) + len(file.Stats)
	}
	return nil
}

func (w *writer) flush(ctx context.Context) error {
	files := w.pending
	if len(files) == 0 {
		return nil
	}
	ref, err := put(ctx, w, chunkObject{FormatVersion: formatVersion, Files: files})
	w.manifest.Chunks = append(w.manifest.Chunks, Chunk{ref, files[0].Path, files[len(files)-1].Path, len(files)})
	w.pending = files[:0]
	w.pendingBytes = 0
	return err
}

func put[T any](ctx context.Context, w *writer, value T) (table.CheckpointRef, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return table.CheckpointRef{}, err
	}
	w.objects++
	// The random part keeps names unique even after the database has been restored to an earlier generation.
	key := fmt.Sprintf("%s%d-%d-%s.json", w.generation.owner.Prefix(), w.generation.number, w.objects, ident.RandomHex(8))
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return table.CheckpointRef{Key: key, Digest: ident.Digest(data)}, w.store.bucket.Put(ctx, key, data)
}
