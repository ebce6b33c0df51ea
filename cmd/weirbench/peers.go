package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

// peerRates are commits and failed attempts a second.
type peerRates struct{ Rate, Failures float64 }

func (b *bench) peers(ctx context.Context) (rows []report.Row, err error) {
	var trials []trial
	var labels []string
	for _, peer := range []struct{ name, script string }{
		{"PyIceberg", icebergAppendScript},
		{"delta-rs", deltaAppendScript},
	} {
		for _, writers := range []int{1, 8} {
			run := func(ctx context.Context) (sample, error) { return b.race(ctx, peer.script, writers) }
			trials = append(trials, trial{fmt.Sprintf("%s-%d", peer.name, writers), new(sample), run})
			labels = append(labels, peer.name+", "+english.Plural(writers, "writer", ""))
		}
	}
	if err := b.compare(ctx, trials...); err != nil {
		return nil, err
	}
	for i, t := range trials {
		b.bars = append(b.bars, report.Bar{Label: labels[i], Rate: t.into.rate})
		rows = append(rows, report.Row{Work: labels[i] + ", appends",
			Measured: fmt.Sprintf("%s commits/s, %s failed attempts/s", report.Number(t.into.rate), report.Number(t.into.failures))})
	}
	return append(rows, report.Row{Work: "Note", Measured: "PyIceberg writes a file for each, and delta-rs only metadata. " +
		"delta-rs retries inside a call, and only a call that gives up counts as failed."}), nil
}

func (b *bench) race(ctx context.Context, script string, writers int) (s sample, err error) {
	err = b.rig.WithSite(ctx, func(site *rig.Site) (err error) {
		s, err = raceOn(ctx, site, script, b.plan(writers))
		return err
	})
	return s, err
}

func raceOn(ctx context.Context, site *rig.Site, script string, plan load.Plan, more ...string) (sample, error) {
	args := []string{strconv.Itoa(plan.Clients), fmt.Sprint(plan.Warm.Seconds()), fmt.Sprint(plan.Span.Seconds())}
	rates, err := rig.RunScript[peerRates](ctx, site, rig.Readers, commonScript+script, append(args, more...)...)
	return sample{rate: rates.Rate, failures: rates.Failures}, err
}
