// Package keys hands out short-lived keys that reach one table's location.
package keys

import (
	"context"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/auth"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/objects"
)

const (
	cachedKeys = 4096
	// reuseFor leaves most of their life to keys that are handed out again, and spares a store without STS most questions.
	reuseFor = 5 * time.Minute
)

// Keys are what a client gets.
type Keys = objects.Keys

// Store is what the service asks of the object store.
type Store interface {
	Vend(ctx context.Context, scope objects.Scope) (Keys, error)
}

// Service vends keys.
type Service struct {
	store  Store
	vended prometheus.Counter
	cache  *lru.Cache[string, answer]
}

type answer struct {
	keys Keys
	err  error
	at   time.Time
}

// New makes the service.
func New(store Store, instruments *metrics.Metrics) *Service {
	cache, _ := lru.New[string, answer](cachedKeys) // only a size below 1 fails
	return &Service{store: store, vended: instruments.VendedKeys, cache: cache}
}

// Prefix is the folder below a table's location into which a token's keys put, if it is an appender's, and else "".
func Prefix(t *table.Table, access auth.Access) string {
	if access.On(t.Name)&auth.Writer != auth.Appender {
		return ""
	}
	return objectkey.AppenderFolder(access.Identity)
}

// scopeOf lets only a token that may remove files put where the files of others lie.
func scopeOf(t *table.Table, access auth.Access) objects.Scope {
	roles, outputs := access.On(t.Name), "*"+t.OutputMark()+"*"
	scope := objects.Scope{Folder: t.Location, Closed: []string{"_*", "*" + objectkey.RowFilePrefix(t.ID) + "*"}}
	if roles&auth.Appender != 0 {
		scope.Open = append(scope.Open, Prefix(t, access)+"*")
	}
	if roles&auth.Compactor != 0 {
		scope.Open = append(scope.Open, outputs)
	} else {
		scope.Closed = append(scope.Closed, outputs)
	}
	return scope
}

// For returns keys that can do in a table's location what the token can.
func (s *Service) For(ctx context.Context, t *table.Table, access auth.Access) (Keys, error) {
	keys, err := s.get(ctx, t, access)
	if err == nil {
		s.vended.Inc()
	}
	return keys, err
}

// Available reports whether For would give keys.
func (s *Service) Available(ctx context.Context, t *table.Table, access auth.Access) bool {
	_, err := s.get(ctx, t, access)
	return err == nil
}

func (s *Service) get(ctx context.Context, t *table.Table, access auth.Access) (Keys, error) {
	scope := scopeOf(t, access)
	name := fmt.Sprint(scope)
	last, known := s.cache.Get(name)
	if !known || time.Since(last.at) > reuseFor {
		last.at = time.Now()
		last.keys, last.err = s.store.Vend(ctx, scope)
		if fault.Is(last.err, fault.Unavailable) {
			return Keys{}, last.err
		}
		s.cache.Add(name, last)
	}
	return last.keys, last.err
}
