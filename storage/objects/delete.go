package objects

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/model/objectkey"
)

// deletesAtOnce bounds the requests for objects that a deletion in bulk has left.
const deletesAtOnce = 8

// Delete removes objects. One that is already gone is no error. If the store works, but keeps some, the error is Refusals.
func (s *Store) Delete(ctx context.Context, bucket string, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	if s.deleteInBulk(ctx, bucket, keys) {
		return explain("deleting from", objectkey.Location{Bucket: bucket}, ctx.Err())
	}
	// One name can fail a whole request, and a reply need not say which. A fault of the bucket or the keys is no object's.
	if err := s.Ping(ctx, bucket); err != nil {
		return err
	}
	return s.deleteSingly(ctx, bucket, keys)
}

func (s *Store) deleteInBulk(ctx context.Context, bucket string, keys []string) (allGone bool) {
	objects := make(chan minio.ObjectInfo, len(keys))
	for _, key := range keys {
		objects <- minio.ObjectInfo{Key: key}
	}
	close(objects)
	allGone = true
	for failure := range s.client.RemoveObjects(ctx, bucket, objects, minio.RemoveObjectsOptions{}) {
		allGone = allGone && minio.ToErrorResponse(failure.Err).Code == minio.NoSuchKey
	}
	return allGone
}

func (s *Store) deleteSingly(ctx context.Context, bucket string, keys []string) error {
	refusals := make(Refusals, len(keys))
	deletes, ctx := errgroup.WithContext(ctx)
	deletes.SetLimit(deletesAtOnce)
	for i, key := range keys {
		deletes.Go(func() error {
			err := s.client.RemoveObject(ctx, bucket, key, minio.RemoveObjectOptions{})
			err = explain("deleting", objectkey.Location{Bucket: bucket, Key: key}, err)
			if errors.Is(err, fs.ErrNotExist) || errors.As(err, &refusals[i]) {
				return nil
			}
			return err
		})
	}
	if err := deletes.Wait(); err != nil {
		return err
	}
	refusals = slices.DeleteFunc(refusals, func(r *Refusal) bool { return r == nil })
	if len(refusals) > 0 {
		return refusals
	}
	return nil
}

// DeleteUnder removes up to limit of the objects under a prefix, and reports whether more may be left.
func (s *Store) DeleteUnder(ctx context.Context, prefix objectkey.Location, limit int) (more bool, err error) {
	var keys []string
	for object, err := range s.List(ctx, prefix, "") {
		if err != nil {
			return false, err
		}
		keys = append(keys, object.Key)
		if len(keys) == limit {
			break
		}
	}
	return len(keys) == limit, s.Delete(ctx, prefix.Bucket, keys)
}
