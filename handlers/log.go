package handlers

import (
	"net/http"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/support/auth"
)

const maxLogPageBytes = 4 << 20

type logPage struct {
	Entries []logEntry `json:"entries"`
	pageEnd
}

type logEntry struct {
	Version     int64           `json:"version"`
	ID          string          `json:"id"`
	Object      string          `json:"object"`
	CommittedAt time.Time       `json:"committedAt"`
	Commits     []table.Applied `json:"commits"`
}

// ReadLog implements GET /tables/{table}/log.
func (a *API) ReadLog(w http.ResponseWriter, r *http.Request, name api.TableName, params api.ReadLogParams) {
	a.serveTable(w, r, auth.Reader, name, func(c *call, t *table.Table) error {
		at, err := parseCursor(t.ID+" log", params.Limit, params.Cursor)
		if err != nil {
			return err
		}
		if !at.resumed {
			at.Version = or(params.After, 0)
		}
		if at.Version < 0 {
			return table.Invalidf("after must be 0 or more")
		}
		patience, err := c.patience(params.Wait)
		if err != nil {
			return err
		}
		if t, err = a.Catalog.AwaitVersion(c.ctx, t, at.Version, patience); err != nil {
			return err
		}
		page, err := c.readLog(t, at)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, page)
	})
}

func (c *call) readLog(t *table.Table, at cursor) (page logPage, err error) {
	if at.Version >= t.Version {
		return page, nil
	}
	size := 0
	for version, err := range history.Read(c.ctx, c.api.Catalog.Stores, t.ID, at.Version, min(t.Version, at.Version+int64(at.limit))) {
		if err != nil {
			return page, err
		}
		page.Entries = append(page.Entries, logEntry{version.Version, version.ID, version.Object, version.CommittedAt, version.Commits})
		if at.Version, size = version.Version, size+version.Bytes; size >= maxLogPageBytes {
			break
		}
	}
	if at.Version < t.Version {
		page.NextCursor = at.String()
	}
	return page, nil
}
