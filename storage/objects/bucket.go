package objects

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/txlog"
)

// Bucket is the server's own bucket, in which objects go by their keys alone.
type Bucket struct {
	store *Store
	name  string
}

// Bucket names one of the store's buckets. It sends nothing.
func (s *Store) Bucket(name string) Bucket { return Bucket{store: s, name: name} }

func (b Bucket) at(key string) objectkey.Location {
	return objectkey.Location{Bucket: b.name, Key: key}
}

// Ping is Store.Ping.
func (b Bucket) Ping(ctx context.Context) error { return b.store.Ping(ctx, b.name) }

// Put is Store.Put.
func (b Bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.store.Put(ctx, b.at(key), data)
}

// Get is Store.Get.
func (b Bucket) Get(ctx context.Context, key string, maxBytes int64) ([]byte, error) {
	return b.store.Get(ctx, b.at(key), maxBytes)
}

// GetRange reads as much of a part of an object as that has.
func (b Bucket) GetRange(ctx context.Context, key string, part txlog.ByteRange) ([]byte, error) {
	data := make([]byte, part.Length)
	n, err := b.store.Reader(ctx, b.at(key)).ReadAt(data, part.Offset)
	if errors.Is(err, io.EOF) {
		return data[:n], nil
	}
	return data, err
}

// List is Store.List.
func (b Bucket) List(ctx context.Context, prefix, after string) iter.Seq2[Info, error] {
	return b.store.List(ctx, b.at(prefix), after)
}

// Delete is Store.Delete.
func (b Bucket) Delete(ctx context.Context, keys []string) error {
	return b.store.Delete(ctx, b.name, keys)
}

// DeleteUnder is Store.DeleteUnder.
func (b Bucket) DeleteUnder(ctx context.Context, prefix string, limit int) (more bool, err error) {
	return b.store.DeleteUnder(ctx, b.at(prefix), limit)
}

// Stat describes an object.
func (b Bucket) Stat(ctx context.Context, key string) (Info, error) {
	return b.store.Stat(ctx, b.at(key))
}
