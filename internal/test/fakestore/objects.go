package fakestore

import (
	"context"
	"io/fs"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/objects"
)

const bucketName = "weir"

// Objects is the object store.
type Objects struct {
	// BeforePut, if set, can delay or fail a PUT.
	BeforePut func(key string, data []byte) error

	mu   sync.Mutex
	data map[objectkey.Location][]byte
}

func (o *Objects) Put(_ context.Context, at objectkey.Location, data []byte) error {
	if o.BeforePut != nil {
		if err := o.BeforePut(at.Key, data); err != nil {
			return err
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.data[at] = data
	return nil
}

func (o *Objects) Get(_ context.Context, at objectkey.Location, _ int64) ([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	data, found := o.data[at]
	if !found {
		return nil, fs.ErrNotExist
	}
	return data, nil
}

func (o *Objects) Delete(_ context.Context, bucket string, keys []string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, key := range keys {
		delete(o.data, objectkey.Location{Bucket: bucket, Key: key})
	}
	return nil
}

func (o *Objects) List(_ context.Context, prefix objectkey.Location, after string) iter.Seq2[objects.Info, error] {
	return func(yield func(objects.Info, error) bool) {
		for _, key := range o.Keys(prefix.Key) {
			if key > after && !yield(objects.Info{Key: key}, nil) {
				return
			}
		}
	}
}

// Keys lists those with a prefix, in order.
func (o *Objects) Keys(prefix string) (keys []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for at := range o.data {
		if strings.HasPrefix(at.Key, prefix) {
			keys = append(keys, at.Key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Bucket is the server's own.
type Bucket struct{ Objects *Objects }

func (b Bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.Objects.Put(ctx, objectkey.Location{Bucket: bucketName, Key: key}, data)
}

func (b Bucket) Get(ctx context.Context, key string, maxBytes int64) ([]byte, error) {
	return b.Objects.Get(ctx, objectkey.Location{Bucket: bucketName, Key: key}, maxBytes)
}

func (b Bucket) GetRange(ctx context.Context, key string, part txlog.ByteRange) ([]byte, error) {
	data, err := b.Get(ctx, key, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	return data[part.Offset:][:part.Length], nil
}

func (b Bucket) Delete(ctx context.Context, keys []string) error {
	return b.Objects.Delete(ctx, bucketName, keys)
}
