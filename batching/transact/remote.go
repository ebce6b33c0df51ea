package transact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
)

const (
	// remoteTimeout gives up on a frozen replica. A commit that takes longer goes on, and the next try finds its verdicts.
	remoteTimeout = 3 * time.Second
	dialTimeout   = time.Second
	// restTime is how long the commit URL is left alone after a failure.
	restTime = 5 * time.Second
)

// Remote runs the commit operation on another replica, through its transactions route.
type Remote struct {
	client *api.Client
	http   *http.Client
	// failedAt is nil unless the last call has failed.
	failedAt atomic.Pointer[time.Time]
}

// NewRemote makes a Remote. The token, if any, needs the admin role.
func NewRemote(url, token string) (*Remote, error) {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext}
	r := &Remote{http: &http.Client{Transport: transport, Timeout: remoteTimeout}}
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

// Resting reports whether the commit URL has failed a moment ago.
func (r *Remote) Resting() bool {
	failedAt := r.failedAt.Load()
	return failedAt != nil && time.Since(*failedAt) < restTime
}

// Note records whether a call has failed, and reports whether the one before went the other way.
func (r *Remote) Note(failed bool) (changed bool) {
	if failed {
		return r.failedAt.Swap(new(time.Now())) == nil
	}
	return r.failedAt.Swap(nil) != nil
}

// Commit does what Operation.Commit does, over HTTP.
func (r *Remote) Commit(ctx context.Context, tableName string, written Written) ([]txlog.Receipt, error) {
	entry := written.Entry
	reply, err := r.client.CommitTransaction(ctx, tableName, api.Transaction{ID: entry.ID, Object: entry.Object})
	if err != nil {
		return nil, fault.Outage("the commit URL", err)
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(reply.Body, batch.MaxObjectBytes))
	if err != nil {
		return nil, fault.Outage("the commit URL", err)
	}
	if reply.StatusCode != http.StatusOK {
		var problem fault.Error
		_ = json.Unmarshal(body, &problem) // a proxy's reply has no detail
		err := fmt.Errorf("the commit URL answered %s: %s", reply.Status, problem.Detail)
		if reply.StatusCode == http.StatusBadRequest || reply.StatusCode == http.StatusInternalServerError {
			return nil, errors.Join(fault.ErrPoison, err)
		}
		return nil, err
	}
	var result Result
	err = json.Unmarshal(body, &result)
	if err != nil || result.ID != entry.ID || len(result.Results) != len(written.Commits) {
		return nil, errors.New("the commit URL answered with something other than this batch's receipts")
	}
	for _, receipt := range result.Results {
		// Any other refusal would leave a commit without a verdict.
		if receipt.Failed() && receipt.Error == nil {
			return nil, errors.New("the commit URL answered with a failure that has no reason")
		}
		if receipt.Status == txlog.Refused && receipt.Error.Code != fault.IDReused && receipt.Error.Code != fault.Skipped {
			return nil, errors.Join(fault.ErrPoison, receipt.Error)
		}
	}
	return result.Results, nil
}
