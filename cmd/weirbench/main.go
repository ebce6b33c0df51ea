// Command weirbench measures Weir on real stores, beside a floor and its peers, and runs the demo.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/weirbench/internal/rig"
)

var scenarios = []scenario{
	{"commits", "Commits a second on one table", (*bench).commits},
	{"verify", "The cost of verifyFiles", (*bench).verify},
	{"rows", "Rows a second on one table", withRows((*bench).rows)},
	{"row-senders", "Rows from one sender, to many tables, and under many names", withRows((*bench).rowSenders)},
	{"row-partitions", "Rows in many partitions", withRows((*bench).rowPartitions)},
	{"row-sizes", "Large requests of rows, plain and compressed", withRows((*bench).rowSizes)},
	{"events", "Events, against the same lines as rows", withRows((*bench).events)},
	{"upserts", "Upserts of 1,000 random keys, beside the peers", (*bench).upserts},
	{"upserts-large", "Upserts on a large table, and a takeover", (*bench).largeUpserts},
	{"upserts-long", "Upserts that go on for ten minutes", (*bench).longUpserts},
	{"kafka", "Landing a Kafka topic, beside Iceberg's Kafka Connect sink", (*bench).kafka},
	{"catalog", "Commits through the Iceberg catalog", (*bench).catalog},
	{"java-commits", "Commits of Java clients, beside Iceberg's reference REST catalog", (*bench).javaCommits},
	{"loads", "Loading a table, beside Iceberg's reference REST catalog", (*bench).loads},
	{"put", "weir put, beside DuckDB writing Parquet to the same store", (*bench).put},
	{"frames", "Appending, erasing and restoring from Python, beside delta-rs", (*bench).frames},
	{"latency", "Latency on an idle table", (*bench).latency},
	{"jobs", "Leasing and completing jobs in bulk", (*bench).jobs},
	{"scale", "Large tables", (*bench).scale},
	{"tables", "Many busy tables", (*bench).tables},
	{"idle", "Many idle tables", (*bench).idle},
	{"backpressure", "Writers that outrun compaction", (*bench).backpressure},
	{"polls", "The cost of parked polls", (*bench).polls},
	{"peers", "PyIceberg and delta-rs on the same stores", (*bench).peers},
	{"merge", "Merging Parquet, beside DuckDB", (*bench).merge},
	{"merge-size", "Merging well-encoded files to zstd, beside DuckDB", (*bench).mergeSize},
	{"merge-memory", "The compactor's memory on long strings, long lists and many columns", (*bench).mergeMemory},
	{"fairness", "Quiet tables beside a saturated one", (*bench).fairness},
	{"overload", "A flood of large bodies", (*bench).overload},
	{"listing", "Listing after a mass removal", (*bench).listing},
	{"huge", "Work on a million files at once", (*bench).huge},
	{"rename", "Renaming a column of a million files", (*bench).rename},
	{"delta-open", "Opening a long Delta log", (*bench).deltaOpen},
	{"stages", "Stages under tombstones", (*bench).stages},
}

// scenariosNamed gives all for no names.
func scenariosNamed(names []string) (list []scenario, err error) {
	if len(names) == 0 {
		return scenarios, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("--only names %q, which is no benchmark", name)
		}
		list = append(list, scenarios[i])
	}
	return list, nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "weirbench:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	var (
		b       bench
		options rig.Options
		only    []string
	)
	root := &cobra.Command{
		Use:   "weirbench",
		Short: "Measure Weir on this machine",
		Long: `Starts Redis, Postgres and MinIO in a temporary folder, with durability on, and measures real weir processes on
loopback. Results go to standard output as Markdown. A missed target is reported there; only a run that fails, or whose
file count is wrong, ends with an error. Memory is measured on Linux only.`,
		SilenceUsage: true, SilenceErrors: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	flags := root.PersistentFlags()
	flags.IntVar(&b.runs, "runs", 5, "interleaved runs to take the median of")
	flags.StringSliceVar(&only, "only", nil, "with all, the benchmarks to run")
	flags.BoolVar(&b.quick, "quick", false, "one run at tiny sizes, to see that all works; its figures mean nothing")
	flags.StringVar(&b.chartFile, "chart", "", "write an SVG chart of the measured commit rates to this file, and those of rows and the catalog beside it")
	flags.StringVar(&options.Weir, "weir", "", "the weir program to measure (default: build this checkout)")
	flags.StringVar(&options.ProfileDir, "profile", "", "save the server's CPU profile of each run in this folder")

	add := func(name, short string, run func(context.Context) error) {
		root.AddCommand(&cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if b.runs < 1 {
				return errors.New("--runs must be 1 or more")
			}
			b.runs = pick(&b, b.runs, 1)
			b.out = cmd.OutOrStdout()
			b.log = cmd.ErrOrStderr()
			fmt.Fprintln(b.log, "Preparing weir and its three stores in a temporary folder...")
			if b.rig, err = rig.Start(cmd.Context(), options); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, b.rig.Close()) }()
			return run(cmd.Context())
		}})
	}
	add("demo", "Commit real files from many writers, and watch compaction keep up", b.demo)
	add("all", "Run every benchmark", func(ctx context.Context) error {
		list, err := scenariosNamed(only)
		if err != nil {
			return err
		}
		return b.measure(ctx, list...)
	})
	for _, s := range scenarios {
		add(s.name, s.title, func(ctx context.Context) error { return b.measure(ctx, s) })
	}
	add(releaseScenario.name, releaseScenario.title, func(ctx context.Context) error { return b.measure(ctx, releaseScenario) })
	root.AddCommand(floorCommand())
	return root
}
