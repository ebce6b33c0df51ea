package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/postgres"
)

const maxTroubleBytes = 1000

// troubles are the present errors of this replica's background work, by table and then by kind of work.
type troubles struct {
	mu     sync.Mutex
	tables map[string]map[string]string
}

// set records a message, or with an empty one its end, and reports whether the work started or stopped failing.
func (t *troubles) set(tableID, work, message string) (turned bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, failing := t.tables[tableID][work]
	if message == "" {
		delete(t.tables[tableID], work)
		return failing
	}
	if t.tables == nil {
		t.tables = map[string]map[string]string{}
	}
	if t.tables[tableID] == nil {
		t.tables[tableID] = map[string]string{}
	}
	t.tables[tableID][work] = message
	return !failing
}

func (t *troubles) forget(tableID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.tables, tableID)
}

// Report records how a piece of background work on a table went. A run of failures is logged once, and shows as the
// table's last error until the work succeeds on any replica.
func (c *Catalog) Report(ctx context.Context, tableID, work string, err error) {
	t, _ := c.Watch(tableID)
	if t == nil || ctx.Err() != nil {
		return
	}
	var message string
	if fault, ok := errors.AsType[*table.Error](err); ok {
		message = table.Clip(fault.Detail, maxTroubleBytes)
	} else if err != nil {
		message = table.Clip(err.Error(), maxTroubleBytes)
	}
	turned := c.troubles.set(tableID, work, message)
	if turned && err != nil {
		c.Log.Error(work+" fails, and will be tried again", "table", t.Name, "error", err)
	} else if turned {
		c.Log.Info(work+" works again", "table", t.Name)
	}
	if t.Failing(work) == (err != nil) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// If this fails, the next report tries again.
	_, _ = c.Change(ctx, tableID, table.Need{}, func(tx *postgres.Tx) error {
		if tx.Troubles[work] = message; err == nil {
			delete(tx.Troubles, work)
		}
		return nil
	})
}

// LastError says what keeps a table's background work from going on, or is empty.
func LastError(t *table.Table) string {
	var messages []string
	for _, work := range slices.Sorted(maps.Keys(t.Troubles)) {
		messages = append(messages, work+": "+t.Troubles[work])
	}
	return strings.Join(messages, "; ")
}
