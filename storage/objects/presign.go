package objects

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/weir/weir/internal/model/objectkey"
)

var errSessionOver = errors.New("the session of the keys has ended")

// Presigned lets its holder create one object.
type Presigned struct {
	URL string
	// Headers must be sent with the PUT.
	Headers   map[string]string
	ExpiresAt time.Time
}

// PresignCreate signs a PUT that cannot overwrite. A URL dies with the session that signed it, which may cut life short.
func (s *Store) PresignCreate(ctx context.Context, at objectkey.Location, life time.Duration) (Presigned, error) {
	keys, err := s.keys.GetWithContext(s.public.CredContext())
	if err != nil {
		return Presigned{}, outage("presigning", at, err)
	}
	now := time.Now().UTC()
	if !keys.Expiration.IsZero() {
		life = min(life, keys.Expiration.Sub(now))
	}
	if life < time.Second {
		return Presigned{}, outage("presigning", at, errSessionOver)
	}
	signed, err := s.public.PresignHeader(ctx, http.MethodPut, at.Bucket, at.Key, life, nil, http.Header{"If-None-Match": {"*"}})
	if err != nil {
		return Presigned{}, explain("presigning", at, err)
	}
	// A signature counts in whole seconds.
	expiresAt := now.Truncate(time.Second).Add(life.Truncate(time.Second))
	return Presigned{URL: signed.String(), Headers: map[string]string{"If-None-Match": "*"}, ExpiresAt: expiresAt}, nil
}

// RefusesOverwrites reports whether the store honours If-None-Match, on which PresignCreate relies. It leaves a small
// object at probe, so that replicas which ask at the same time do not mislead each other.
func (s *Store) RefusesOverwrites(ctx context.Context, probe objectkey.Location) (bool, error) {
	text := []byte("Weir writes this to learn whether the store honours If-None-Match.\n")
	options := putOptions()
	options.SetMatchETagExcept("*")
	for range 2 { // the first may create the object
		_, err := s.client.PutObject(ctx, probe.Bucket, probe.Key, bytes.NewReader(text), int64(len(text)), options)
		status := minio.ToErrorResponse(err).StatusCode
		switch {
		case status == http.StatusPreconditionFailed || status == http.StatusConflict:
			return true, nil
		case status == http.StatusNotImplemented:
			return false, nil
		case err != nil:
			return false, explain("writing", probe, err)
		}
	}
	return false, nil
}
