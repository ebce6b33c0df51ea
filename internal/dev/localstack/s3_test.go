package localstack

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The embedded server must do all that Weir asks of MinIO.
func TestEmbeddedS3(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	addr, err := FreeAddr()
	must(t, err)
	server := embeddedS3(t.TempDir(), addr)
	must(t, server.Start(ctx))
	t.Cleanup(func() { must(t, server.Stop()) })
	s3 := s3Client(t, &Stack{S3: server, S3Region: s3Region, S3AccessKey: "access", S3SecretKey: "secret"})
	must(t, s3.MakeBucket(ctx, "weir", minio.MakeBucketOptions{}))

	const partBytes = 5 << 20
	objects := map[string][]byte{
		"t/day=1/a b%2F+.parquet": []byte("streamed"),
		"t/day=1/multipart":       bytes.Repeat([]byte("0123456789"), partBytes/4),
		"t/day=10/empty":          {},
		"u/other":                 []byte("other"),
	}
	for key, body := range objects {
		_, err := s3.PutObject(ctx, "weir", key, bytes.NewReader(body), int64(len(body)), minio.PutObjectOptions{PartSize: partBytes})
		must(t, err)
	}

	once := http.Header{"If-None-Match": {"*"}}
	url, err := s3.PresignHeader(ctx, http.MethodPut, "weir", "t/signed", time.Minute, nil, once)
	must(t, err)
	for _, want := range []int{http.StatusOK, http.StatusPreconditionFailed} {
		req, err := http.NewRequestWithContext(ctx, http.MethodPut, url.String(), strings.NewReader(http.StatusText(want)))
		must(t, err)
		req.Header = once
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		must(t, resp.Body.Close())
		if resp.StatusCode != want {
			t.Errorf("presigned PUT: got %d, want %d", resp.StatusCode, want)
		}
	}
	objects["t/signed"] = []byte("OK")

	must(t, server.Kill())
	must(t, server.Start(ctx))
	for key, want := range objects {
		if got := getObject(t, s3, "weir", key); !bytes.Equal(got, want) {
			t.Errorf("%s: read %d bytes that differ from the %d written", key, len(got), len(want))
		}
	}

	for _, c := range []struct {
		opts minio.ListObjectsOptions
		want []string
	}{
		{minio.ListObjectsOptions{Prefix: "t/day=1", Recursive: true, MaxKeys: 2}, []string{"t/day=1/a b%2F+.parquet", "t/day=1/multipart", "t/day=10/empty"}},
		{minio.ListObjectsOptions{Prefix: "t/", Recursive: true, StartAfter: "t/day=10/empty"}, []string{"t/signed"}},
		{minio.ListObjectsOptions{Prefix: "t/"}, []string{"t/signed", "t/day=1/", "t/day=10/"}},
		{minio.ListObjectsOptions{Prefix: "t/day", MaxKeys: 1}, []string{"t/day=1/", "t/day=10/"}},
		{minio.ListObjectsOptions{Prefix: "missing/"}, nil},
		{minio.ListObjectsOptions{Prefix: "missing/", Recursive: true}, nil},
	} {
		var got []string
		for object := range s3.ListObjects(ctx, "weir", c.opts) {
			if object.Err != nil {
				t.Errorf("list %+v: %v", c.opts, object.Err)
			}
			got = append(got, object.Key)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("list %+v: got %q, want %q", c.opts, got, c.want)
		}
	}
}

func s3Client(t *testing.T, s *Stack) *minio.Client {
	t.Helper()
	client, err := minio.New(s.S3.Addr(), &minio.Options{
		Creds:  credentials.NewStaticV4(s.S3AccessKey, s.S3SecretKey, ""),
		Region: s.S3Region,
	})
	must(t, err)
	return client
}

func getObject(t *testing.T, s3 *minio.Client, bucket, key string) []byte {
	t.Helper()
	object, err := s3.GetObject(t.Context(), bucket, key, minio.GetObjectOptions{})
	must(t, err)
	defer object.Close()
	body, err := io.ReadAll(object)
	must(t, err)
	return body
}
