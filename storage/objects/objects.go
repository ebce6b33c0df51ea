// Package objects is Weir's client of S3 and compatible stores.
//
// A missing object is fs.ErrNotExist, a store that does not answer is fault.Unavailable, and any other refusal, such
// as wrong keys, is a *Refusal, which retrying will not cure.
package objects

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
)

const (
	idleConnections = 128
	// idleTimeout is short because a connection that was dropped without being closed would cost a flush its whole
	// timeout.
	idleTimeout = 4 * time.Second
)

// Config says how to reach the store.
type Config struct {
	// Endpoint is a URL. PublicEndpoint is the one that clients see, if it differs.
	Endpoint, PublicEndpoint string
	// Region gives way to that of an Amazon endpoint if it is empty or DefaultRegion.
	Region string
	// Without keys, the AWS chain is asked: variables, the credentials file, then the instance's role.
	AccessKey, SecretKey string
	// SessionToken goes with short-lived keys.
	SessionToken string
	STS          STSConfig
}

// Store reads and writes objects in any bucket.
type Store struct {
	client, public *minio.Client
	transport      *http.Transport
	keys           *credentials.Credentials
	region         string
	sts            STSConfig
}

// Info describes an object.
type Info struct {
	Key        string
	Size       int64
	ModifiedAt time.Time
	ETag       string
}

// Open makes a client. It sends nothing yet.
func Open(config Config) (*Store, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConns = idleConnections
	transport.MaxIdleConnsPerHost = idleConnections
	transport.IdleConnTimeout = idleTimeout
	transport.DialContext = (&net.Dialer{Timeout: 3 * time.Second, KeepAlive: 15 * time.Second}).DialContext
	keys := credentials.NewStaticV4(config.AccessKey, config.SecretKey, config.SessionToken)
	if config.AccessKey == "" && config.SecretKey == "" {
		keys = credentials.NewChainCredentials([]credentials.Provider{
			&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}, &credentials.IAM{},
		})
	}
	region := config.Region
	connect := func(endpoint string) (*minio.Client, error) {
		at, err := url.Parse(endpoint)
		if err != nil || at.Host == "" || at.Scheme != "http" && at.Scheme != "https" || len(at.Path) > 1 {
			return nil, errors.New("an S3 endpoint must be a URL without a path, such as http://127.0.0.1:9000")
		}
		region = regionAt(*at, region)
		// Callers do their own retries, so the library's ten tries would only hide an outage.
		return minio.New(at.Host, &minio.Options{
			Creds: keys, Secure: at.Scheme == "https", Region: region, Transport: transport, MaxRetries: 2,
		})
	}
	s := &Store{transport: transport, keys: keys, sts: config.STS}
	if s.client, err = connect(config.Endpoint); err != nil {
		return nil, err
	}
	s.region = region
	s.public = s.client
	if config.PublicEndpoint != "" {
		s.public, err = connect(config.PublicEndpoint)
	}
	return s, err
}

// Close drops idle connections.
func (s *Store) Close() { s.transport.CloseIdleConnections() }

// Ping checks that a bucket can be reached.
func (s *Store) Ping(ctx context.Context, bucket string) error {
	exists, err := s.client.BucketExists(ctx, bucket)
	if err == nil && !exists {
		return fmt.Errorf("the bucket %q: %w", bucket, fs.ErrNotExist)
	}
	if isUnexplained(err) {
		for _, why := range s.List(ctx, objectkey.Location{Bucket: bucket}, "") {
			return why
		}
		return nil
	}
	return explain("checking", objectkey.Location{Bucket: bucket}, err)
}

// EnsureBucket creates a bucket if it is missing.
func (s *Store) EnsureBucket(ctx context.Context, bucket string) error {
	err := s.Ping(ctx, bucket)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err = s.client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{})
	if err != nil && s.Ping(ctx, bucket) == nil {
		return nil // another replica was quicker
	}
	return explain("creating", objectkey.Location{Bucket: bucket}, err)
}

// Put writes an object.
func (s *Store) Put(ctx context.Context, at objectkey.Location, data []byte) error {
	return s.Upload(ctx, at, bytes.NewReader(data), int64(len(data)))
}

// Upload writes an object of a known size, without holding it in memory.
func (s *Store) Upload(ctx context.Context, at objectkey.Location, body io.ReadSeeker, size int64) error {
	const minPartBytes, maxParts, partsAtOnce = 16 << 20, 10_000, 3
	options := putOptions()
	// With checksums, the library would otherwise send one part at a time.
	options.ConcurrentStreamParts = true
	options.NumThreads = partsAtOnce
	options.PartSize = uint64(max(minPartBytes, size/maxParts+1))
	_, err := s.client.PutObject(ctx, at.Bucket, at.Key, body, size, options)
	return explain("writing", at, err)
}

// putOptions give each PUT a checksum, which a bucket with Object Lock demands. MD5 is the one that every store knows.
func putOptions() minio.PutObjectOptions {
	return minio.PutObjectOptions{SendContentMd5: true, DisableContentSha256: true}
}

// Get reads a whole object, unless it is larger than maxBytes.
func (s *Store) Get(ctx context.Context, at objectkey.Location, maxBytes int64) ([]byte, error) {
	body, info, _, err := minio.Core{Client: s.client}.GetObject(ctx, at.Bucket, at.Key, minio.GetObjectOptions{})
	if err != nil {
		return nil, explain("reading", at, err)
	}
	defer func() { _ = body.Close() }()
	if info.Size < 0 || info.Size > maxBytes {
		return nil, fault.Errorf(fault.TooLarge, "the object %q has %d bytes; the limit is %d", at.Key, info.Size, maxBytes)
	}
	data := make([]byte, info.Size)
	_, err = io.ReadFull(body, data)
	return data, explain("reading", at, err)
}

// Stat describes an object.
func (s *Store) Stat(ctx context.Context, at objectkey.Location) (Info, error) {
	info, err := s.client.StatObject(ctx, at.Bucket, at.Key, minio.StatObjectOptions{})
	if isUnexplained(err) {
		_, why := s.Reader(ctx, at).ReadAt(make([]byte, 1), 0)
		if why != nil && !errors.Is(why, io.EOF) {
			return Info{}, why
		}
		return Info{}, outage("looking up", at, err) // it has passed
	}
	return Info{Key: at.Key, Size: info.Size, ModifiedAt: info.LastModified, ETag: info.ETag}, explain("looking up", at, err)
}

// List yields the objects whose keys start with prefix's and come after the key after, in byte order.
func (s *Store) List(ctx context.Context, prefix objectkey.Location, after string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		options := minio.ListObjectsOptions{Prefix: prefix.Key, StartAfter: after, Recursive: true}
		for info := range s.client.ListObjectsIter(ctx, prefix.Bucket, options) {
			object := Info{Key: info.Key, Size: info.Size, ModifiedAt: info.LastModified}
			if !yield(object, explain("listing", prefix, info.Err)) || info.Err != nil {
				return
			}
		}
		// The library ends a cancelled listing as if it were complete.
		if err := ctx.Err(); err != nil {
			yield(Info{}, explain("listing", prefix, err))
		}
	}
}
