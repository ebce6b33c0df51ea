package flush

import (
	"sync"
	"time"

	"github.com/weir/weir/internal/model/objectkey"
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
	// read was marked before the entry was queued.
	read objectkey.ReadMark
	at   time.Time
}

// keep stores an entry's commits, unless that would exceed maxRecentBytes.
func (r *recent) keep(nonce string, entry recentEntry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes+entry.bytes > maxRecentBytes {
		return
	}
	if r.entries == nil {
		r.entries = map[string]recentEntry{}
	}
	entry.at = time.Now()
	r.entries[nonce] = entry
	r.bytes += entry.bytes
}

// take removes an entry and returns it. Its commits are nil if it is not kept.
func (r *recent) take(nonce string) recentEntry {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := r.entries[nonce]
	delete(r.entries, nonce)
	r.bytes -= entry.bytes
	return entry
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
