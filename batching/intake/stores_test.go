package intake_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/redis"
)

// stores stands in for Redis, Postgres and the flusher.
type stores struct {
	mu sync.Mutex
	// These are by table id.
	queues   map[string][]txlog.Commit
	depths   map[string]redis.Depth
	verdicts map[string]map[string]txlog.Verdict
	// budget is the files that slowed tables may still add.
	budget                  int64
	redisDown, postgresDown bool
	// resumed is set while appends and draws on the budget hang, and closed to let them go on.
	resumed chan struct{}

	remembered map[string]bool
	// unkicked counts the entries that the flusher has not been told to flush.
	unkicked int
	events   []string
}

func newStores() *stores {
	return &stores{
		queues:     map[string][]txlog.Commit{},
		depths:     map[string]redis.Depth{},
		verdicts:   map[string]map[string]txlog.Verdict{},
		remembered: map[string]bool{},
	}
}

var errRedisDown = fault.Outage("Redis", nil)

func (s *stores) Append(ctx context.Context, tableID string, entry *redis.Entry, commits []txlog.Commit, bound redis.Bound) (redis.Depth, error) {
	if err := s.hang(ctx); err != nil {
		return redis.Depth{}, err
	}
	stored, err := batch.Decode(entry.Data)
	if err != nil {
		return redis.Depth{}, err
	}
	ids := strings.Join(txlog.IDsOf(stored), " ")

	s.mu.Lock()
	defer s.mu.Unlock()
	depth := s.depths[tableID]
	switch {
	case !s.remembered[entry.Nonce]:
		s.events = append(s.events, "the flusher was not told of "+ids)
	case s.redisDown:
		s.events = append(s.events, "failed entry "+ids)
		return redis.Depth{}, errRedisDown
	case depth.Commits >= bound.Commits || depth.Bytes >= bound.Bytes:
		return depth, fault.Errorf(fault.QueueFull, "the queue is full")
	}
	for _, commit := range commits {
		depth.Commits++
		depth.Files += commit.UserFiles()
	}
	depth.Bytes += int64(len(entry.Data))
	s.depths[tableID] = depth
	s.queues[tableID] = append(s.queues[tableID], commits...)
	s.unkicked++
	s.events = append(s.events, "entry "+ids)
	return depth, nil
}

func (s *stores) hang(ctx context.Context) error {
	s.mu.Lock()
	resumed := s.resumed
	s.mu.Unlock()
	if resumed == nil {
		return nil
	}
	select {
	case <-resumed:
		return nil
	case <-ctx.Done():
		return errRedisDown
	}
}

func (s *stores) Take(ctx context.Context, _ string, _ float64, wants []int64) (int, error) {
	if err := s.hang(ctx); err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.redisDown {
		return 0, errRedisDown
	}
	passed := 0
	for passed < len(wants) && s.budget > 0 {
		s.budget -= wants[passed]
		passed++
	}
	return passed, nil
}

func (s *stores) Depth(_ context.Context, tableID string) (redis.Depth, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.redisDown {
		return redis.Depth{}, errRedisDown
	}
	return s.depths[tableID], nil
}

func (s *stores) Pending(_ context.Context, tableID string, ids []string) ([]redis.Pending, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pending := make([]redis.Pending, len(ids))
	if s.redisDown {
		return pending, errRedisDown
	}
	queue := s.queues[tableID]
	for i, id := range ids {
		first := slices.IndexFunc(queue, func(c txlog.Commit) bool { return c.ID == id })
		if first >= 0 {
			pending[i] = redis.Pending{Digest: queue[first].Digest, Conditional: queue[first].Follows}
		}
	}
	return pending, nil
}

func (s *stores) Verdicts(_ context.Context, tableID string, _ []string) (map[string]txlog.Verdict, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.postgresDown {
		return nil, fault.Outage("Postgres", nil)
	}
	return s.verdicts[tableID], nil
}

func (s *stores) Remember(_ string, entry *redis.Entry, _ []txlog.Commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remembered[entry.Nonce] = true
}

func (s *stores) Queued(string, redis.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unkicked = 0
}

func (s *stores) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// flush commits all that a table has queued, as another replica would: intake is not told.
func (s *stores) flush(tableID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	verdicts := map[string]txlog.Verdict{}
	for _, commit := range slices.Backward(s.queues[tableID]) {
		verdicts[commit.ID] = txlog.Verdict{Digest: commit.Digest, Version: 1}
	}
	for id, earlier := range s.verdicts[tableID] {
		verdicts[id] = earlier
	}
	s.verdicts[tableID] = verdicts
	delete(s.queues, tableID)
	delete(s.depths, tableID)
}

// takeEvents returns what has happened since the call before.
func (s *stores) takeEvents() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := s.events
	s.events = nil
	if s.unkicked > 0 {
		events = append(events, fmt.Sprintf("the flusher was not kicked for %d entries", s.unkicked))
	}
	return events
}
