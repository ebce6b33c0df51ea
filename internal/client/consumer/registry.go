package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/format/records"
	"github.com/weir/weir/internal/support/loop"
)

const (
	cachedSchemas = 1024
	// maxReferences bounds the schemas that one is made of.
	maxReferences = 100
	// A registry's replica may not have a new schema yet, so one counts as missing only after so long.
	missingPatience = 3 * time.Second
	// It is asked for again after missingFor.
	missingFor = time.Minute
)

// Registry reads Avro by the schemas of a schema registry.
type Registry struct {
	client  *sr.Client
	log     *slog.Logger
	schemas *lru.Cache[int, registered]
}

// registered is a schema, or why records that name it are bad.
type registered struct {
	avro  *records.Avro
	fault error
	// until is set for one that is missing.
	until time.Time
}

// NewRegistry sends nothing yet.
func NewRegistry(log *slog.Logger, options ...sr.ClientOpt) (*Registry, error) {
	client, err := sr.NewClient(options...)
	schemas, _ := lru.New[int, registered](cachedSchemas) // only a size below 1 fails
	return &Registry{client: client, log: log, schemas: schemas}, err
}

func (r *Registry) read(ctx context.Context, id int, data []byte) (records.Value, error) {
	schema, err := r.find(ctx, id)
	if err != nil {
		return records.Value{}, err
	}
	if schema.fault != nil {
		return records.Value{}, badRecord{schema.fault}
	}
	value, err := schema.avro.Read(data)
	if err != nil {
		return value, badRecord{err}
	}
	return value, nil
}

// find waits for the registry, whose outage says nothing of a record.
func (r *Registry) find(ctx context.Context, id int) (registered, error) {
	found, cached := r.schemas.Get(id)
	if cached && (found.until.IsZero() || time.Now().Before(found.until)) {
		return found, nil
	}
	var missingSince time.Time
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		found, err := r.fetch(ctx, id)
		refusal, refused := errors.AsType[*sr.ResponseError](err)
		switch {
		case refused && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
			return found, stopf("the schema registry has refused the request with the status %d: check its user and password", refusal.StatusCode)
		case refused && slices.Contains([]int{sr.ErrSchemaNotFound.Code, sr.ErrSubjectNotFound.Code, sr.ErrVersionNotFound.Code}, refusal.ErrorCode):
			missingSince = cmp.Or(missingSince, time.Now())
			if time.Since(missingSince) >= missingPatience {
				found, err = registered{fault: fmt.Errorf("the registry has no schema %d, or lacks one that it refers to", id), until: time.Now().Add(missingFor)}, nil
			}
		case err != nil && ctx.Err() == nil:
			r.log.Warn("waiting for the schema registry", "schema", id, "error", err)
		}
		if err == nil {
			r.schemas.Add(id, found)
			return found, nil
		}
		if !loop.Sleep(ctx, pause) {
			return found, ctx.Err()
		}
	}
}

func (r *Registry) fetch(ctx context.Context, id int) (found registered, err error) {
	schema, err := r.client.SchemaByID(ctx, id)
	if err != nil {
		return found, err
	}
	if schema.Type != sr.TypeAvro {
		return registered{fault: fmt.Errorf("its schema %d is %v, and not Avro", id, schema.Type)}, nil
	}
	texts, err := r.withReferences(ctx, nil, schema, map[sr.SchemaReference]bool{})
	if err == nil {
		found.avro, found.fault = records.ParseAvro(texts)
	}
	return found, err
}

// withReferences appends the text of a schema after those that it needs.
func (r *Registry) withReferences(ctx context.Context, texts []string, schema sr.Schema, seen map[sr.SchemaReference]bool) ([]string, error) {
	for _, reference := range schema.References {
		if seen[reference] || len(seen) == maxReferences {
			continue
		}
		seen[reference] = true
		needed, err := r.client.SchemaByVersion(ctx, reference.Subject, reference.Version)
		if err == nil {
			texts, err = r.withReferences(ctx, texts, needed.Schema, seen)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(texts, schema.Schema), nil
}
