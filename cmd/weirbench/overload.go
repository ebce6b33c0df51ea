package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/model/table"
)

const (
	floodedTable   = "flooded"
	overloadMemory = 1 << 30
)

// flood sends commits of the largest size that the server takes. All share one list of files, to spare the sender's
// memory: each goes the whole way through queue and flush, and all but the first are then rejected.
type flood struct {
	url string
	// tail is the body after its id.
	tail string

	mu       sync.Mutex
	outcomes map[string]int
}

func (b *bench) overload(ctx context.Context) ([]report.Row, error) {
	clients := pick(b, 200, 3)
	plan := b.plan(4)
	plan.Span = pick(b, 10*time.Second, 4*time.Second)
	var (
		small outcome
		peak  float64
		f     = flood{tail: floodTail(), outcomes: map[string]int{}}
	)
	err := b.rig.WithServer(ctx, func(server *rig.Server) error {
		if err := server.CreateTables(ctx, uncompactedTable, events, floodedTable); err != nil {
			return err
		}
		f.url = server.URL() + "/tables/" + floodedTable + "/commits"
		flooding, stop := context.WithCancel(ctx)
		var senders errgroup.Group
		for client := range clients {
			senders.Go(func() error { return f.send(flooding, client) })
		}
		var err error
		small, err = b.send(ctx, server, plan)
		stop()
		if err := errors.Join(err, senders.Wait()); err != nil {
			return err
		}
		peak = rig.PeakBytes(server.Process)
		return server.CheckFiles(ctx, small.Committed, events)
	})
	if err != nil {
		return nil, err
	}
	fewest := slices.Min(small.PerSecond)
	return []report.Row{
		{Work: fmt.Sprintf("Replies to %d clients that send 8 MiB commits for %.0f s", clients, plan.Span.Seconds()), Measured: f.summary()},
		{Work: "Peak server memory", Target: "under 1 GiB", Measured: report.Megabytes(peak), Met: peak < overloadMemory},
		{Work: "Small commits to another table meanwhile, 4 clients", Target: "some in every second, none refused", Met: fewest > 0 && small.Failed == 0,
			Measured: fmt.Sprintf("%s; fewest in a second %d, refused %d", sampleOf(small).throughput(), fewest, small.Failed)},
	}, nil
}

func floodHead(client, serial int) string {
	return fmt.Sprintf(`{"id":"flood%04d-%08d",`, client, serial)
}

// floodTail fills a body with as many files as a commit may have, under long paths.
func floodTail() string {
	const otherBytesPerFile = 100
	folders := strings.Repeat("folder/", (table.MaxBodyBytes/table.MaxItems-otherBytesPerFile)/len("folder/"))
	files := make([]api.File, table.MaxItems)
	for n := range files {
		files[n] = api.File{Path: fmt.Sprintf("day=%s/%s%d.parquet", load.Day(n), folders, n), Size: load.FileBytes, Rows: load.FileRows}
	}
	tail := `"add":` + toJSON(files) + "}"
	return tail + strings.Repeat(" ", table.MaxBodyBytes-len(floodHead(0, 0))-len(tail))
}

func (f *flood) send(ctx context.Context, client int) error {
	for serial := 0; ; serial++ {
		body := io.MultiReader(strings.NewReader(floodHead(client, serial)), strings.NewReader(f.tail))
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.url, body)
		if err != nil {
			return err
		}
		request.ContentLength = table.MaxBodyBytes
		outcome := "connection cut"
		reply, err := http.DefaultClient.Do(request)
		if err == nil {
			outcome = reply.Status
			_, _ = io.Copy(io.Discard, reply.Body) // only the status counts
			_ = reply.Body.Close()
		}
		if ctx.Err() != nil {
			return nil
		}
		f.mu.Lock()
		f.outcomes[outcome]++
		f.mu.Unlock()
	}
}

func (f *flood) summary() string {
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(f.outcomes)) {
		parts = append(parts, fmt.Sprintf("%s: %s", outcome, report.Count(f.outcomes[outcome])))
	}
	return cmp.Or(strings.Join(parts, "; "), "none")
}
