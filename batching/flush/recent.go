package flush

import (
	"sync"
	"time"

	"github.com/weir/weir/internal/model/txlog"
)

// maxRecentBytes bounds the stored size of the commits that recent keeps for all tables.
const maxRecentBytes = 16 << 20

// recent keeps the commits of entries that this replica has just queued, by the entry's nonce, so that flushing them
// here needs no decoding. The stream still decides which entries there are, and in what order.
type recent struct {
	mu      sync.Mutex
	entries map[string]recentEntry
	bytes   int
}

type recentEntry struct {
	commits []txlog.Commit
	bytes   int
	at      time.Time
}

// keep stores an entry's commits, unless that would exceed maxRecentBytes.
func (r *recent) keep(nonce string, commits []txlog.Commit, bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes+bytes > maxRecentBytes {
		return
	}
	if r.entries == nil {
		r.entries = map[string]recentEntry{}
	}
	r.entries[nonce] = recentEntry{commits, bytes, time.Now()}
	r.bytes += bytes
}

// take removes an entry and returns its commits, or nil if it is not kept.
func (r *recent) take(nonce string) []txlog.Commit {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := r.entries[nonce]
	delete(r.entries, nonce)
	r.bytes -= entry.bytes
	return entry.commits
}

// forget drops the entries that were kept before a time. Another replica has probably flushed them.
func (r *recent) forget(before time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for nonce, entry := range r.entries {
		if entry.at.Before(before) {
			delete(r.entries, nonce)
			r.bytes -= entry.bytes
		}
	}
}
