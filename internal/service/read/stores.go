package read

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/model/fault"
)

const pingTimeout = 2 * time.Second

// Store is one of the three stores that Weir needs.
type Store struct {
	Name string
	Ping func(ctx context.Context) error
}

// StoreHealth is how a store has just answered. Trouble is empty if it is well.
type StoreHealth struct{ Name, Trouble string }

// CheckStores asks all stores at once.
func (s *Service) CheckStores(ctx context.Context) []StoreHealth {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	health := make([]StoreHealth, len(s.Stores))
	var pings sync.WaitGroup
	for i, store := range s.Stores {
		health[i].Name = store.Name
		pings.Go(func() {
			if err := store.Ping(ctx); err != nil {
				health[i].Trouble = fault.From(err).Detail
			}
		})
	}
	pings.Wait()
	return health
}
