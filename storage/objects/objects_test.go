package objects

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
)

var somewhere = objectkey.Location{Bucket: "weir", Key: "a"}

func open(t *testing.T, handler http.HandlerFunc) *Store {
	mock := httptest.NewServer(handler)
	t.Cleanup(mock.Close)
	store, err := Open(Config{Endpoint: mock.URL, Region: DefaultRegion, AccessKey: "key", SecretKey: "secret"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

func TestAnAmazonEndpointReplacesOnlyTheDefaultRegion(t *testing.T) {
	for _, c := range []struct{ host, configured, want string }{
		{"s3.eu-west-1.amazonaws.com", DefaultRegion, "eu-west-1"},
		{"s3.dualstack.eu-west-1.amazonaws.com", "", "eu-west-1"},
		{"s3.cn-north-1.amazonaws.com.cn", DefaultRegion, "cn-north-1"},
		{"s3.us-east-1.amazonaws.com", "eu-west-2", "eu-west-2"},
		{"s3.amazonaws.com", DefaultRegion, DefaultRegion},
		{"s3-accelerate.amazonaws.com", DefaultRegion, DefaultRegion},
		{"127.0.0.1:9000", DefaultRegion, DefaultRegion},
	} {
		if got := regionAt(url.URL{Scheme: "https", Host: c.host}, c.configured); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAnExpiredTokenIsAnOutageOfEveryCall(t *testing.T) {
	store := open(t, func(reply http.ResponseWriter, _ *http.Request) {
		reply.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprint(reply, "<Error><Code>ExpiredToken</Code></Error>") // a HEAD gets none of it
	})
	ctx := t.Context()
	_, statErr := store.Stat(ctx, somewhere)
	_, getErr := store.Get(ctx, somewhere, 1)
	for call, err := range map[string]error{
		"Stat": statErr, "Get": getErr, "Ping": store.Ping(ctx, "weir"), "Put": store.Put(ctx, somewhere, []byte("a")),
		"Delete": store.Delete(ctx, "weir", []string{"a"}), "AbortUploads": store.AbortUploads(ctx, somewhere),
	} {
		if !fault.Is(err, fault.Unavailable) {
			t.Errorf("%s: got %v", call, err)
		}
	}
}

func TestAURLDoesNotOutliveItsSession(t *testing.T) {
	store := open(t, http.NotFound)
	endSessionAt := func(end time.Time) {
		store.keys = credentials.New(&credentials.Static{Value: credentials.Value{
			AccessKeyID: "key", SecretAccessKey: "secret", SessionToken: "token", Expiration: end,
		}})
	}
	end := time.Now().Add(time.Hour)
	endSessionAt(end)
	signed, err := store.PresignCreate(t.Context(), somewhere, 24*time.Hour)
	if err != nil || signed.ExpiresAt.After(end) || signed.ExpiresAt.Before(end.Add(-2*time.Second)) {
		t.Errorf("the session ends at %v, and the URL at %v: %v", end, signed.ExpiresAt, err)
	}
	endSessionAt(time.Now())
	if _, err := store.PresignCreate(t.Context(), somewhere, time.Hour); !fault.Is(err, fault.Unavailable) {
		t.Errorf("after the session: got %v", err)
	}
}
