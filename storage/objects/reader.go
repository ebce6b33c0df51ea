package objects

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
)

var errCutShort = errors.New("the reply was cut short")

// Reader reads parts of one object, each with a ranged GET. It is safe for concurrent use.
type Reader struct {
	ctx   context.Context // io.ReaderAt has no place for one
	store *Store
	at    objectkey.Location
	// seen is the object as the first reply described it.
	seen atomic.Pointer[Info]
}

// Reader opens an object lazily: a missing one shows at the first read.
func (s *Store) Reader(ctx context.Context, at objectkey.Location) *Reader {
	return &Reader{ctx: ctx, store: s, at: at}
}

// ReadAt returns io.EOF only if the object ends before p is full, never for a broken connection.
func (r *Reader) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+int64(len(p))-1); err != nil {
		return 0, err
	}
	body, info, header, err := minio.Core{Client: r.store.client}.GetObject(r.ctx, r.at.Bucket, r.at.Key, options)
	if minio.ToErrorResponse(err).Code == minio.InvalidRange {
		return 0, io.EOF
	}
	if err != nil {
		return 0, explain("reading", r.at, err)
	}
	defer func() { _ = body.Close() }()
	_, total, _ := strings.Cut(header.Get("Content-Range"), "/")
	size, err := strconv.ParseInt(total, 10, 64)
	if err == nil {
		r.seen.CompareAndSwap(nil, &Info{Key: r.at.Key, Size: size, ModifiedAt: info.LastModified, ETag: info.ETag})
	}
	n, err := io.ReadFull(body, p[:min(int64(len(p)), max(0, info.Size))])
	if err != nil {
		return n, fault.Outage("the object store", errCutShort)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Stat describes the object. It takes no request if a read has told.
func (r *Reader) Stat() (Info, error) {
	seen := r.seen.Load()
	if seen != nil {
		return *seen, nil
	}
	return r.store.Stat(r.ctx, r.at)
}

// Close does nothing: no connection is held between reads.
func (r *Reader) Close() error { return nil }
