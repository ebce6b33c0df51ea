package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

const (
	defaultPageFiles = 1_000
	// maxSlowdown bounds the first page after a mass removal, against the one before.
	maxSlowdown = 3
)

// firstPages are the median seconds for the first page of a listing, with the default limit and with a limit of one.
type firstPages struct{ full, single float64 }

func (p firstPages) String() string {
	return fmt.Sprintf("%s; %s with `limit=1`", report.Millis(p.full), report.Millis(p.single))
}

func (b *bench) listing(ctx context.Context) ([]report.Row, error) {
	var before, atOnce, after firstPages
	err := b.withLargeTable(ctx, func(server *rig.Server) (err error) {
		if before, err = b.timeFirstPages(ctx, server, filesRoute, defaultPageFiles); err != nil {
			return err
		}
		// The survivor is last in order, so a listing must get past all that was removed.
		if err := b.change(ctx, server, commitsRoute, b.million()-1, removeSeeds); err != nil {
			return err
		}
		if atOnce, err = b.timeFirstPages(ctx, server, filesRoute, 1); err != nil {
			return err
		}
		if err := server.AwaitCalm(ctx); err != nil {
			return err
		}
		return server.Profile(ctx, b.label, time.Second, func() (err error) {
			after, err = b.timeFirstPages(ctx, server, filesRoute, 1)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return []report.Row{
		{Work: fmt.Sprintf("The first page of %s files", report.Count(b.million())), Measured: before.String()},
		{Work: "Just after all but the last file are removed", Measured: atOnce.String()},
		report.AtMost("Once the server and Postgres are idle again", after.String(), after.full/before.full, maxSlowdown, "before"),
	}, nil
}

// timeFirstPages checks that the full page has so many files.
func (b *bench) timeFirstPages(ctx context.Context, server *rig.Server, route string, files int) (pages firstPages, err error) {
	pages.full, err = b.timePage(ctx, server, route, files)
	if err == nil {
		pages.single, err = b.timePage(ctx, server, route+"?limit=1", 1)
	}
	return pages, err
}

func (b *bench) timePage(ctx context.Context, server *rig.Server, route string, files int) (float64, error) {
	seconds := make([]float64, 2*b.runs+1)
	for i := range seconds {
		start := time.Now()
		body, err := server.Do(ctx, http.MethodGet, route, "")
		seconds[i] = time.Since(start).Seconds()
		if err != nil {
			return 0, err
		}
		var page api.FilePage
		if err := json.Unmarshal(body, &page); err != nil {
			return 0, err
		}
		if len(page.Files) != files {
			return 0, fmt.Errorf("GET %s lists %d files instead of %d", route, len(page.Files), files)
		}
	}
	return timings(seconds).seconds, nil
}
