package batching

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
)

// remoteTimeout gives up on a frozen replica. A commit that takes longer goes on, and the next try finds its verdicts.
const remoteTimeout = 10 * time.Second

// Remote runs the commit operation on another replica, through its transactions route.
type Remote struct {
	client *api.Client
	http   *http.Client
}

// NewRemote makes a Remote. The token, if any, needs the admin role.
func NewRemote(url, token string) (*Remote, error) {
	r := &Remote{http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: remoteTimeout}}
	var err error
	r.client, err = api.NewClient(url, api.WithHTTPClient(r.http), api.WithRequestEditorFn(func(_ context.Context, req *http.Request) error {
		if token != "" {
			req.Header.Set("Authorization", "Bearer "+token)
		}
		return nil
	}))
	return r, err
}

// Close drops idle connections.
func (r *Remote) Close() { r.http.CloseIdleConnections() }

func (r *Remote) commit(ctx context.Context, t *table.Table, entry table.Entry, commits int) (Result, error) {
	reply, err := r.client.CommitTransaction(ctx, t.Name, api.Transaction{ID: entry.ID, Object: entry.Object})
	if err != nil {
		return Result{}, table.Outage("the commit URL", err)
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(reply.Body, table.MaxObjectBytes))
	if err != nil {
		return Result{}, table.Outage("the commit URL", err)
	}
	if reply.StatusCode != http.StatusOK {
		var problem table.Error
		_ = json.Unmarshal(body, &problem) // a proxy's reply has no detail
		err := fmt.Errorf("the commit URL answered %s: %s", reply.Status, problem.Detail)
		if reply.StatusCode == http.StatusBadRequest || reply.StatusCode == http.StatusInternalServerError {
			return Result{}, errors.Join(table.ErrPoison, err)
		}
		return Result{}, err
	}
	var result Result
	if err := json.Unmarshal(body, &result); err != nil || result.ID != entry.ID || len(result.Results) != commits {
		return Result{}, errors.New("the commit URL answered with something other than this batch's receipts")
	}
	for _, receipt := range result.Results {
		// Any other refusal would leave a commit without a verdict.
		if receipt.Status == table.Refused && receipt.Error.Code != table.IDReused && receipt.Error.Code != table.Skipped {
			return Result{}, errors.Join(table.ErrPoison, receipt.Error)
		}
	}
	return result, nil
}
