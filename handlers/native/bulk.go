package native

import (
	"cmp"
	"net/http"
	"sync"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/support/auth"
	"github.com/weir/weir/internal/support/loop"
)

// group identifies the items of a request that are committed together.
type group struct {
	tableName string
	// results keeps jobs' results apart from users' commits, so that the throttle cannot hold them.
	results bool
}

// CommitMany implements POST /commits.
func (a *API) CommitMany(w http.ResponseWriter, r *http.Request, params api.CommitManyParams) {
	a.serve(w, r, auth.Reader, func(c *web.Call) error {
		roles := c.Access.Roles()
		if roles&(auth.Appender|auth.Compactor) == 0 {
			return roles.Check(auth.Appender)
		}
		var request struct {
			Commits batch.Drafts `json:"commits"`
			Ordered bool         `json:"ordered"`
		}
		if err := decodeList(c, &request, &request.Commits); err != nil {
			return err
		}
		if len(request.Commits) == 0 {
			return fault.Invalidf("commits must hold at least one commit")
		}
		deadline, err := c.CommitDeadline(or(params.Wait, defaultWaitSeconds))
		if err != nil {
			return err
		}
		groups := map[group][]int{}
		for i := range request.Commits {
			draft := &request.Commits[i]
			draft.Fault = cmp.Or(draft.Fault, checkItem(c, draft))
			key := group{ident.ShortName(draft.Table), draft.Job != nil && !request.Ordered}
			groups[key] = append(groups[key], i)
		}
		results := make([]api.Receipt, len(request.Commits))
		var work sync.WaitGroup
		for key, indexes := range groups {
			work.Go(func() {
				drafts := views(indexes, func(i int) txlog.Draft { return request.Commits[i] })
				for i, receipt := range a.commitGroup(c, key.tableName, drafts, request.Ordered, deadline) {
					results[indexes[i]] = viewReceipt(receipt)
				}
			})
		}
		work.Wait()
		return reply(c, http.StatusOK, api.ReceiptList{Results: results})
	})
}

// checkItem checks that an item names a table, and that the caller has the role for it.
func checkItem(c *web.Call, draft *txlog.Draft) error {
	switch {
	case draft.Table == "":
		return fault.Invalidf("table is missing")
	case draft.Job != nil:
		return c.Access.Check(auth.Compactor, draft.Table)
	}
	return c.Access.Check(auth.For(&draft.Change), draft.Table)
}

// commitGroup returns a receipt for each draft. If the group as a whole fails, every one is a refusal.
func (a *API) commitGroup(c *web.Call, tableName string, drafts []txlog.Draft, ordered bool, deadline <-chan struct{}) (receipts []txlog.Receipt) {
	err := loop.Guard(a.front.Log, func() error {
		if err := c.Access.Check(auth.Reader, tableName); err != nil {
			return err
		}
		t, err := a.Read.KnownTable(c.Ctx, tableName)
		if err == nil {
			receipts = a.Commits.Commit(c.Ctx, t, drafts, ordered, deadline)
		}
		return err
	})
	if err != nil {
		return views(drafts, func(draft txlog.Draft) txlog.Receipt {
			return txlog.Refusal(tableName, draft.ID, "", cmp.Or(draft.Fault, err))
		})
	}
	return receipts
}
