package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/dev/localstack"
	parquetsample "github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/schema"
)

const (
	// events is the table of every scenario that needs only one.
	events      = "events"
	manyClients = 256
	// serverMemory is the most that a replica may take, in bytes.
	serverMemory = 300e6

	uncompactedTable = `{"partitionBy": ["day"], "compaction": {"enabled": false}}`
	unbatchedTable   = `{"partitionBy": ["day"], "compaction": {"enabled": false}, "batching": {"maxCommits": 1}}`
)

// deltaTable has a schema, so that it is published. It does not check files, since most loads only make theirs up.
func deltaTable() string { return sampleTable(`"verifyFiles": false`) }

// sampleTable has the columns of the sample files, and the given settings.
func sampleTable(settings string) string {
	day := schema.Schema{{Name: "day", Type: schema.Named("date")}}
	return fmt.Sprintf(`{"partitionBy": ["day"], "schema": %s, %s}`, toJSON(append(parquetsample.Schema(), day...)), settings)
}

// toJSON is for the program's own values, which always encode.
func toJSON[T any](value T) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

func tableNames(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("table%d", i)
	}
	return names
}

// span is the measured time of a run.
func (b *bench) span() time.Duration { return pick(b, 3*time.Second, time.Second) }

// plan is the usual run: one commit a request to the events table.
func (b *bench) plan(clients int) load.Plan {
	return load.Plan{Tables: []string{events}, Clients: clients, Warm: 500 * time.Millisecond, Span: b.span()}
}

// outcome is what came of a load, and what it cost.
type outcome struct {
	load.Result
	spent rig.CPU
	ended time.Time
}

func (b *bench) run(ctx context.Context, server *localstack.Process, plan load.Plan) (result outcome, err error) {
	result.spent, err = b.rig.Spend(server, func() (err error) {
		result.Result, err = load.Run(ctx, server.Addr(), plan)
		return err
	})
	result.ended = time.Now()
	return result, err
}

// send runs a load against a server, under the profiler if one was asked for.
func (b *bench) send(ctx context.Context, server *rig.Server, plan load.Plan) (result outcome, err error) {
	err = server.Profile(ctx, b.label, plan.Span, func() (err error) {
		result, err = b.run(ctx, server.Process, plan)
		return err
	})
	if result.Failed > 0 {
		fmt.Fprintf(b.log, "  %d commits are not counted, with replies such as %s\n", result.Failed, strings.TrimSpace(result.Failure))
	}
	return result, err
}

// drive sends a load to tables that exist, and checks that they grow by exactly what was committed.
func (b *bench) drive(ctx context.Context, server *rig.Server, plan load.Plan) (sample, error) {
	before, err := server.Files(ctx, plan.Tables...)
	if err != nil {
		return sample{}, err
	}
	result, err := b.send(ctx, server, plan)
	if err != nil {
		return sample{}, err
	}
	s := sampleOf(result)
	s.peakBytes = rig.PeakBytes(server.Process)
	return s, server.CheckFiles(ctx, before+result.Committed, plan.Tables...)
}

// driveNew makes a trial's run that drives new tables on a fresh server.
func (b *bench) driveNew(settings string, plan load.Plan) func(context.Context) (sample, error) {
	return b.onServer(func(ctx context.Context, server *rig.Server) (sample, error) {
		if err := server.CreateTables(ctx, settings, plan.Tables...); err != nil {
			return sample{}, err
		}
		return b.drive(ctx, server, plan)
	})
}

// unbatched is a short run of the baseline that other scenarios compare with.
func (b *bench) unbatched(into *sample) trial {
	plan := b.plan(32)
	plan.Span = time.Second
	return trial{"unbatched", into, b.driveNew(unbatchedTable, plan)}
}

func sampleOf(result outcome) sample {
	s := timings(result.Latencies)
	s.rate = result.Rate
	for i, seconds := range result.spent {
		s.cpu[i] = seconds / float64(result.Committed)
	}
	return s
}

// throughput describes a sample of commits.
func (s sample) throughput() string {
	return fmt.Sprintf("%s commits/s, %s", report.Number(s.rate), s.latencies())
}

func (s sample) latencies() string {
	return fmt.Sprintf("p50 %s, p99 %s", report.Millis(s.seconds), report.Millis(s.p99))
}

// costRow shows where a commit's processor time goes.
func (s sample) costRow(work string) report.Row {
	var total float64
	parts := make([]string, len(s.cpu))
	for i, seconds := range s.cpu {
		total += seconds
		parts[i] = rig.Spenders[i] + " " + report.Number(seconds*1e6)
	}
	return report.Row{Work: "CPU for a commit: " + work, Measured: fmt.Sprintf("%s µs: %s", report.Number(total*1e6), strings.Join(parts, ", "))}
}

func serverMemoryRow(samples ...sample) report.Row {
	return report.Memory("Peak server memory", summarize(samples).peakBytes, serverMemory)
}
