package s3

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/test/weirtest"
)

const oneAttempt = `{"compaction": {"ratio": 1, "minFiles": 2, "maxAttempts": 1}}`

// newMinIOWorld is for a test of what the embedded object store does not check.
func newMinIOWorld(t *testing.T, settings string) *world {
	w := newWorld(t, settings, passAll)
	if w.env.Stack.EmbeddedS3 {
		t.Skip("MinIO is not installed")
	}
	return w
}

func TestAnInputWithAnImpossibleNameIsQuarantined(t *testing.T) {
	t.Parallel()
	w := newMinIOWorld(t, oneAttempt)
	long := api.File{Path: strings.Repeat("n", 300), Size: 4000, Rows: 1}
	w.Commit(events, api.Commit{Add: append(w.store(3, sampleRows, writeSample), long)})
	w.compactor(w.direct)
	w.awaitMerge(2)
	weirtest.Equal(t, "quarantined", w.quarantined(), []string{long.Path})
}

func TestAnInputThatAloneIsRefusedIsQuarantined(t *testing.T) {
	t.Parallel()
	w := newWorld(t, oneAttempt, passAll)
	w.Commit(events, api.Commit{Add: w.store(4, sampleRows, writeSample)})
	w.compactor(w.through(func(reply http.ResponseWriter, req *http.Request) bool {
		return strings.HasSuffix(req.URL.Path, "in/2.parquet") && weirtest.RefuseS3(reply, http.StatusForbidden, "InvalidObjectState", "It is archived")
	}))
	w.awaitMerge(2)
	weirtest.Equal(t, "quarantined", w.quarantined(), []string{"in/2.parquet"})
}

func (w *world) wantParkedWithoutQuarantine() {
	w.t.Helper()
	weirtest.Eventually(w.t, "the attempt's end", func() bool { return len(w.Jobs(events, "parked"))+len(w.quarantined()) > 0 })
	weirtest.Equal(w.t, "quarantined", len(w.quarantined()), 0)
}

func TestWrongKeysQuarantineNothing(t *testing.T) {
	t.Parallel()
	w := newMinIOWorld(t, oneAttempt)
	long := api.File{Path: strings.Repeat("n", 300), Size: 4000, Rows: 1}
	w.Commit(events, api.Commit{Add: append(w.store(3, sampleRows, writeSample), long)})
	stores := w.direct
	stores.S3.SecretKey = "not the secret"
	w.compactor(stores)
	w.wantParkedWithoutQuarantine()
}

func TestKeysRevokedDuringAJobQuarantineNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, oneAttempt, passAll)
	w.Commit(events, api.Commit{Add: w.store(4, sampleRows, writeSample)})
	var reads atomic.Int64
	w.compactor(w.through(func(reply http.ResponseWriter, req *http.Request) bool {
		return req.Method == http.MethodGet && reads.Add(1) > 2 && weirtest.RefuseS3(reply, http.StatusForbidden, "AccessDenied", "Access Denied")
	}))
	w.wantParkedWithoutQuarantine()
}

func TestPassingFaultsCostNoAttempt(t *testing.T) {
	t.Parallel()
	for _, code := range []string{"RequestTimeout", "ExpiredToken"} {
		t.Run(code, func(t *testing.T) {
			w := newWorld(t, oneAttempt, passAll)
			w.Commit(events, api.Commit{Add: w.store(4, sampleRows, writeSample)})
			var over atomic.Bool
			w.compactor(w.through(func(reply http.ResponseWriter, req *http.Request) bool {
				return !over.Load() && strings.HasSuffix(req.URL.Path, "in/2.parquet") && weirtest.RefuseS3(reply, http.StatusBadRequest, code, "Try again")
			}))
			var outcome string
			weirtest.Eventually(t, "the first attempt's end", func() bool {
				if jobs := w.Jobs(events, ""); len(jobs) > 0 && len(jobs[0].Attempts) > 0 {
					outcome = jobs[0].Attempts[0].Outcome
				}
				return outcome != "" && outcome != "running"
			})
			weirtest.Equal(t, "its outcome", outcome, "released")
			over.Store(true)
			w.awaitMerge(1)
		})
	}
}

// A bucket with Object Lock refuses a PUT that has no checksum. The output is large enough to go in parts.
func TestEveryPutHasAChecksum(t *testing.T) {
	t.Parallel()
	var parts atomic.Int64
	front := func(_ http.ResponseWriter, req *http.Request) bool {
		if req.Method == http.MethodPut && strings.Count(strings.Trim(req.URL.Path, "/"), "/") > 0 && req.Header.Get("Content-MD5") == "" {
			t.Errorf("PUT %s has no checksum", req.URL.Path)
		}
		if req.URL.Query().Has("partNumber") {
			parts.Add(1)
		}
		return false
	}
	w := newWorld(t, oneAttempt, front)
	w.Commit(events, api.Commit{Add: w.store(2, largeRows, writeLarge)})
	w.compactor(w.through(front))
	w.awaitMerge(1)
	output := w.List(events)[0]
	data, err := w.env.Stores.Objects.Get(t.Context(), w.location.Join(output.Path), output.Size)
	weirtest.Must(t, err)
	_, sum, err := sample.Sum(data, "id")
	weirtest.Must(t, err)
	weirtest.Equal(t, "the sum of the ids", sum, largeRows*(largeRows-1))
	weirtest.Equal(t, "parts", parts.Load(), 2)
}

const largeRows = 120_000

// writeLarge makes a file of about 11 MB.
func writeLarge(w io.Writer) error { return sample.WriteWide(w, largeRows, 10) }

func TestCleanUpAbortsTheUploadOfAKilledCompactor(t *testing.T) {
	t.Parallel()
	w := newMinIOWorld(t, `{"compaction": {"ratio": 1, "minFiles": 2, "leaseSeconds": 3}, "retention": {"removedFileSeconds": 1}}`)
	w.Commit(events, api.Commit{Add: w.store(2, largeRows, writeLarge)})
	completing, killed := make(chan string, 1), make(chan struct{})
	release := sync.OnceFunc(func() { close(killed) })
	defer release()
	compactor := w.compactor(w.through(func(_ http.ResponseWriter, req *http.Request) bool {
		if req.Method != http.MethodPost || !req.URL.Query().Has("uploadId") {
			return false
		}
		completing <- strings.TrimPrefix(req.URL.Path, "/"+w.location.Bucket+"/")
		<-killed
		return true
	}))
	weirtest.Eventually(t, "the compactor completes an upload", func() bool { return len(completing) > 0 })
	key := <-completing
	s3 := w.direct.S3
	core, err := minio.NewCore(strings.TrimPrefix(s3.Endpoint, "http://"),
		&minio.Options{Creds: credentials.NewStaticV4(s3.AccessKey, s3.SecretKey, ""), Region: s3.Region})
	weirtest.Must(t, err)
	uploads := func() int {
		found, err := core.ListMultipartUploads(t.Context(), w.location.Bucket, key, "", "", "", 10)
		weirtest.Must(t, err)
		return len(found.Uploads)
	}
	weirtest.Equal(t, "unfinished uploads", uploads(), 1)
	weirtest.Must(t, compactor.Kill())
	release()
	weirtest.Eventually(t, "the upload's end", func() bool { return uploads() == 0 })
}

func TestCleanUpGoesOnWithoutTheRightToAbortUploads(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"compaction": {"ratio": 1, "minFiles": 2}, "retention": {"removedFileSeconds": 1}}`, func(reply http.ResponseWriter, req *http.Request) bool {
		return req.URL.Query().Has("uploads") && weirtest.RefuseS3(reply, http.StatusForbidden, "AccessDenied", "Access Denied")
	})
	w.Add(events, "f", 2)
	job := w.Lease()
	output := w.location.Join(job.OutputPrefix + "0.parquet")
	w.env.Put(output, []byte("rows"))
	w.Fail(job, api.Failure{Reason: "test"})
	weirtest.Eventually(t, "the output's deletion", func() bool {
		_, err := w.env.Stores.Objects.Stat(t.Context(), output)
		return errors.Is(err, fs.ErrNotExist)
	})
}
