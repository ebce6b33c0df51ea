package localstack

import (
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3afero"
	"github.com/spf13/afero"
)

// embeddedS3 is an S3 server inside this process, with its objects as files in dir.
func embeddedS3(dir, addr string) *Process {
	return &Process{name: "the embedded S3 server", addr: addr, launch: func() (*run, error) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		backend, err := s3afero.MultiBucket(afero.NewBasePathFs(afero.NewOsFs(), dir))
		if err != nil {
			return nil, err
		}
		l, err := net.Listen("tcp", addr)
		if err != nil {
			return nil, err
		}
		server := &http.Server{
			Handler:           gofakes3.New(pagedBackend{backend}, gofakes3.WithoutVersioning()).Server(),
			ReadHeaderTimeout: time.Minute,
		}
		r := &run{
			signal: func(syscall.Signal) error { return errors.New("the embedded S3 server takes no signals") },
			stop:   server.Close, // it buffers nothing that it has acknowledged
			kill:   server.Close,
			done:   make(chan struct{}),
		}
		go func() {
			defer close(r.done)
			err := server.Serve(l)
			if !errors.Is(err, http.ErrServerClosed) {
				r.err = err
			}
		}()
		return r, nil
	}}
}

// pagedBackend lists as S3 does. The file backend alone ignores where a page
// starts and ends, and gives keys in the order of its folders.
type pagedBackend struct{ gofakes3.Backend }

func (b pagedBackend) ListBucket(bucket string, prefix *gofakes3.Prefix, page gofakes3.ListBucketPage) (*gofakes3.ObjectList, error) {
	all, err := b.Backend.ListBucket(bucket, &gofakes3.Prefix{HasPrefix: prefix.HasPrefix, Prefix: prefix.Prefix}, gofakes3.ListBucketPage{})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all.Contents, func(a, b *gofakes3.Content) int { return strings.Compare(a.Key, b.Key) })

	list := gofakes3.NewObjectList()
	last := page.Marker
	count := int64(0)
	for _, object := range all.Contents {
		rest, ok := strings.CutPrefix(object.Key, prefix.Prefix)
		name, grouped := object.Key, false
		folder, _, found := strings.Cut(rest, prefix.Delimiter)
		if found && prefix.Delimiter != "" {
			name = prefix.Prefix + folder + prefix.Delimiter
			grouped = true
		}
		if !ok || name <= last {
			continue
		}
		if count == page.MaxKeys && count > 0 {
			list.IsTruncated = true
			list.NextMarker = last
			break
		}
		if grouped {
			list.AddPrefix(name)
		} else {
			list.Add(object)
		}
		last = name
		count++
	}
	return list, nil
}
