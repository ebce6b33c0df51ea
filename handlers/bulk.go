package handlers

import (
	"cmp"
	"net/http"
	"sync"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/auth"
	"github.com/weir/weir/internal/support/loop"
)

// strand is those items of a request that go to one table together.
type strand struct {
	tableName string
	// results keeps jobs' results apart from users' commits, so that the throttle cannot hold them.
	results bool
}

// CommitMany implements POST /commits.
func (a *API) CommitMany(w http.ResponseWriter, r *http.Request, params api.CommitManyParams) {
	a.serve(w, r, auth.Reader, func(c *call) error {
		if err := c.roles.Check(auth.Writer); err != nil && c.roles.Check(auth.Compactor) != nil {
			return err
		}
		var request struct {
			Commits table.Drafts `json:"commits"`
			Ordered bool         `json:"ordered"`
		}
		if err := decodeList(c, &request, &request.Commits); err != nil {
			return err
		} else if len(request.Commits) == 0 {
			return table.Invalidf("commits must hold at least one commit")
		}
		patience, err := c.commitPatience(params.Wait)
		if err != nil {
			return err
		}
		strands := map[strand][]int{}
		for i := range request.Commits {
			draft := &request.Commits[i]
			draft.Fault = cmp.Or(draft.Fault, c.checkItem(draft))
			key := strand{draft.Table, draft.Job != nil && !request.Ordered}
			strands[key] = append(strands[key], i)
		}
		results := make([]table.Receipt, len(request.Commits))
		var tables sync.WaitGroup
		for key, places := range strands {
			tables.Go(func() {
				drafts := views(places, func(i int) table.Draft { return request.Commits[i] })
				for i, receipt := range c.commitStrand(key.tableName, drafts, request.Ordered, patience) {
					results[places[i]] = receipt
				}
			})
		}
		tables.Wait()
		return reply(c, http.StatusOK, map[string][]table.Receipt{"results": results})
	})
}

func (c *call) checkItem(draft *table.Draft) error {
	switch {
	case draft.Table == "":
		return table.Invalidf("table is missing")
	case draft.Job != nil:
		return c.roles.Check(auth.Compactor)
	}
	return c.roles.Check(auth.Writer)
}

func (c *call) commitStrand(tableName string, drafts []table.Draft, ordered bool, patience <-chan struct{}) (receipts []table.Receipt) {
	err := loop.Guard(c.api.Catalog.Log, func() error {
		t, err := c.knownTable(tableName)
		if err == nil {
			receipts = c.api.Commits.Commit(c.ctx, t, drafts, ordered, patience)
		}
		return err
	})
	if err != nil {
		return views(drafts, func(draft table.Draft) table.Receipt {
			return table.Refusal(tableName, draft.ID, "", cmp.Or(draft.Fault, err))
		})
	}
	return receipts
}
