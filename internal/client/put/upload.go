package put

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/progress"
)

const (
	// URLs expire, so they are fetched for only this much at a time.
	maxPresignedFiles = 500
	maxPresignedBytes = 128 << 20
	// Above expectContinueBytes, the store is given the chance to refuse an upload before its body is sent.
	expectContinueBytes = 256 << 10
	uploadTries         = 6
	firstRetryPause     = 200 * time.Millisecond
)

// errOccupied says that the store has an object at a file's path, and that it is not known to be that file.
var errOccupied = errors.New("another object is already stored under its path")

// uploader sends files to presigned URLs.
type uploader struct {
	*put
	client *http.Client
	bar    *progress.Bar
}

func (p *put) upload(ctx context.Context, files []*file) error {
	files = slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return f.uploaded })
	var total int64
	for _, f := range files {
		total += f.Size
	}
	u := uploader{put: p, bar: progress.Bytes(p.Messages, "uploading", total), client: &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: p.Concurrency,
		TLSHandshakeTimeout: 10 * time.Second, ExpectContinueTimeout: time.Second, ResponseHeaderTimeout: 2 * time.Minute,
	}}}
	defer u.bar.Close()
	defer u.client.CloseIdleConnections()

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(p.Concurrency)
	for _, run := range split(files, maxPresignedFiles, maxPresignedBytes, func(f *file) int64 { return f.Size }) {
		targets, err := p.presign(ctx, run)
		if err != nil {
			return cmp.Or(group.Wait(), err)
		}
		for i, f := range run {
			group.Go(func() error {
				if err := u.uploadFile(ctx, f, targets[i]); err != nil {
					return fmt.Errorf("uploading %s: %w", f.name(), err)
				}
				f.uploaded = true
				return nil
			})
		}
	}
	return group.Wait()
}

func (p *put) presign(ctx context.Context, files []*file) ([]api.Upload, error) {
	var request api.UploadRequest
	for _, f := range files {
		request.Paths = append(request.Paths, f.Path)
	}
	list, err := api.Value(p.Client.CreateUploadsWithResponse(ctx, p.Table, request))
	if err != nil {
		return nil, fmt.Errorf("asking for upload URLs: %w", err)
	}
	if len(list.Uploads) != len(files) {
		return nil, fmt.Errorf("the server gave %d upload URLs for %d files", len(list.Uploads), len(files))
	}
	return list.Uploads, nil
}

// uploadFile returns nil only if the object at the file's path has the file's bytes.
func (u uploader) uploadFile(ctx context.Context, f *file, target api.Upload) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	source, err := f.content.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	sum, err := checksum(source, f.Size)
	if err != nil {
		return err
	}
	for try := 1; ; try++ {
		body := u.bar.Reader(io.NewSectionReader(source, 0, f.Size))
		reply, err := u.send(ctx, target, body, f.Size, sum)
		if reply.status == http.StatusPreconditionFailed {
			err = u.checkStored(ctx, f, sum, reply.etag)
		} else if reply.code == "EntityTooLarge" {
			err = u.uploadInParts(ctx, f, source, sum)
		}
		if err == nil {
			body.Settle(f.Size)
			return nil
		}
		body.Settle(0)
		expired := reply.expired(target)
		if !expired && !reply.retryable() || try == uploadTries {
			return err
		}
		if !loop.Sleep(ctx, firstRetryPause<<(try-1)) {
			return ctx.Err()
		}
		if expired {
			fresh, err := u.presign(ctx, []*file{f})
			if err != nil {
				return err
			}
			target = fresh[0]
		}
	}
}

// uploadInParts sends a file that is too large for one PUT. That takes keys, and cannot be made conditional, so it looks
// for an object at the file's path first.
func (u uploader) uploadInParts(ctx context.Context, f *file, source io.ReaderAt, sum []byte) error {
	if u.Objects == nil {
		return errors.New("it is more than the object store takes in one PUT (5 GB on Amazon S3): " +
			"give --s3-endpoint and keys that may write to the table's location, so that it can go in parts")
	}
	err := u.checkStored(ctx, f, sum, "")
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return u.Objects.Upload(ctx, u.table.Location.Join(f.Path), io.NewSectionReader(source, 0, f.Size), f.Size)
}

// storeReply is what the store said to a PUT. Its status is 0 if it said nothing.
type storeReply struct {
	status              int
	etag, code, message string
}

// expired reports whether a new URL may work. A URL also dies early, with the session that signed it.
func (r storeReply) expired(target api.Upload) bool {
	return r.code == "ExpiredToken" ||
		r.status == http.StatusForbidden && (strings.Contains(r.message, "expired") || time.Now().After(target.ExpiresAt))
}

// retryable reports whether another try may go differently. A 409 is a conditional write that met another.
func (r storeReply) retryable() bool {
	return r.status == 0 || r.status >= 500 || r.code == "RequestTimeout" ||
		slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, r.status)
}

func (u uploader) send(ctx context.Context, target api.Upload, body io.Reader, size int64, sum []byte) (storeReply, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, target.URL, body)
	if err != nil {
		return storeReply{}, err
	}
	req.ContentLength = size
	req.Header.Set("Content-MD5", base64.StdEncoding.EncodeToString(sum))
	if size > expectContinueBytes {
		req.Header.Set("Expect", "100-continue")
	}
	for name, value := range target.Headers {
		req.Header.Set(name, value)
	}
	reply, err := u.client.Do(req)
	failure, ok := errors.AsType[*url.Error](err)
	if ok {
		// The URL stays out of the message, since it grants access.
		return storeReply{}, fmt.Errorf("the object store at %s cannot be reached (the server's --s3-public-endpoint names it): %w",
			req.URL.Host, failure.Err)
	}
	if err != nil {
		return storeReply{}, err
	}
	defer func() { _ = reply.Body.Close() }()
	var fault struct{ Code, Message string }
	if reply.StatusCode >= 300 {
		_ = xml.NewDecoder(io.LimitReader(reply.Body, 1<<16)).Decode(&fault) // the status is enough
		err = fmt.Errorf("the object store answered %s: %s", reply.Status, fault.Message)
	}
	etag := strings.Trim(reply.Header.Get("ETag"), `"`)
	return storeReply{status: reply.StatusCode, etag: etag, code: fault.Code, message: fault.Message}, err
}

// checkStored returns nil if the object already at the file's path has the file's bytes, as after an interrupted run.
// MinIO gives the object's MD5 in its refusal; with other stores the object has to be read.
func (u uploader) checkStored(ctx context.Context, f *file, sum []byte, etag string) error {
	const different = "%w, with different content: rename the file"
	switch {
	case etag == hex.EncodeToString(sum):
		return nil
	case u.Objects == nil && len(etag) == hex.EncodedLen(md5.Size):
		return fmt.Errorf(different, errOccupied)
	case u.Objects == nil:
		return fmt.Errorf("%w: give the --s3-* flags, so that the two can be compared, or rename the file", errOccupied)
	}
	same, err := u.storedEquals(ctx, u.table.Location.Join(f.Path), f.Size, sum)
	if err == nil && !same {
		return fmt.Errorf(different, errOccupied)
	}
	return err
}

func (u uploader) storedEquals(ctx context.Context, at objectkey.Location, size int64, sum []byte) (bool, error) {
	stored, err := u.Objects.Stat(ctx, at)
	if err != nil || stored.Size != size {
		return false, err
	}
	storedSum, err := checksum(u.Objects.Reader(ctx, at), size)
	return bytes.Equal(sum, storedSum), err
}

// checksum is MD5 because that is what S3 checks uploads against.
func checksum(content io.ReaderAt, size int64) ([]byte, error) {
	const maxReadBytes = 4 << 20
	hash := md5.New()
	_, err := io.CopyBuffer(hash, io.NewSectionReader(content, 0, size), make([]byte, min(size+1, maxReadBytes)))
	return hash.Sum(nil), err
}
