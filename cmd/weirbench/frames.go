package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

// frameCase is a shape of python/frames.py.
type frameCase struct {
	work, shape string
	rows        int
	putDelay    time.Duration
}

func (b *bench) frames(ctx context.Context) (rows []report.Row, err error) {
	for _, c := range []frameCase{
		{"Four columns", "plain", 1_000_000, 0},
		{"Ten times as many", "plain", 10_000_000, 0},
		{"With 30 ms added to every PUT", "plain", 1_000_000, distantPut},
		{"200 columns", "wide", 100_000, 0},
		{"Lists of structs", "nested", 1_000_000, 0},
		{"Strings of 10 KB", "long", 10_000, 0},
	} {
		c.rows = pick(b, c.rows, 100)
		var weir, deltaRS sample
		err := b.compare(ctx, trial{"weir", &weir, b.timeFrame(c, true)}, trial{"delta-rs", &deltaRS, b.timeFrame(c, false)})
		if err != nil {
			return nil, err
		}
		add := func(step string, ours, theirs float64) {
			work := fmt.Sprintf("%s, %s rows: %s", c.work, report.Count(c.rows), step)
			rows = append(rows, report.AtMost(work, report.Millis(ours)+" against "+report.Millis(theirs), ours/theirs, 0.5, "delta-rs's time"))
		}
		add("append", weir.seconds, deltaRS.seconds)
		add("erase one", weir.erase, deltaRS.erase)
		add("restore", weir.restore, deltaRS.restore)
	}
	return rows, nil
}

func (b *bench) timeFrame(c frameCase, onWeir bool) func(context.Context) (sample, error) {
	return func(ctx context.Context) (s sample, err error) {
		err = b.rig.WithSite(ctx, func(site *rig.Site) error {
			if c.putDelay > 0 {
				site.DelayPuts(c.putDelay)
			}
			args := []string{c.shape, strconv.Itoa(c.rows)}
			if onWeir {
				more, err := serveFrames(ctx, site)
				if err != nil {
					return err
				}
				args = append(args, more...)
			}
			result, err := rig.RunScript[struct{ Append, Erase, Restore, Rows float64 }](ctx, site, rig.Readers, framesScript, args...)
			if err == nil && int(result.Rows) != c.rows-1 {
				return fmt.Errorf("the table has %.0f rows, after one of %d was erased", result.Rows, c.rows)
			}
			s = sample{seconds: result.Append, erase: result.Erase, restore: result.Restore}
			return err
		})
		return s, err
	}
}

// serveFrames starts a replica and a compactor, and gives the script's arguments for them.
func serveFrames(ctx context.Context, site *rig.Site) ([]string, error) {
	server, err := site.Serve(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := server.Compactor(ctx); err != nil {
		return nil, err
	}
	client, err := filepath.Abs(filepath.Join("api", "python"))
	return []string{server.URL(), client}, err
}
