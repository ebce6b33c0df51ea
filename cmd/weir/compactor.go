package main

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/compactor"
	"github.com/weir/weir/storage/objects"
)

func compactorCommand() *cobra.Command {
	var (
		client  clientFlags
		s3      objects.Config
		bucket  string
		options compactor.Options
	)
	cmd := &cobra.Command{
		Use:   "compactor",
		Short: "Lease jobs from a server and merge their Parquet files",
		Long: `Waits for compaction jobs, merges each job's files into one, and commits the result. Run as many as you like,
wherever the server and the object store can be reached.

A compactor waits out outages of either, and never deletes anything. On SIGTERM or Ctrl-C it hands its jobs back;
if it is killed, they are offered again when their leases run out.`,
		Example: `  weir compactor --s3-endpoint http://127.0.0.1:9000 --s3-access-key weir --s3-secret-key "$SECRET"
  . .weir/env && weir compactor --concurrency 4    # beside weir dev
  weir compactor --group large --temp-dir /mnt/scratch`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if s3.Endpoint == "" {
				return errors.New("a compactor reads and writes the object store: give --s3-endpoint or WEIR_S3_ENDPOINT")
			}
			if options.Concurrency < 1 {
				return errors.New("--concurrency must be 1 or more")
			}
			if options.Objects, err = objects.Open(s3); err != nil {
				return err
			}
			defer options.Objects.Close()
			options.Client, err = client.connect(reportRetries(func(cause error) {
				slog.Warn("waiting for the server", "error", cause)
			}))
			if err != nil {
				return err
			}
			defer options.Client.Close()
			// Only a warning, since tables may lie in other buckets, and keys may be limited to them.
			err = options.Objects.Ping(cmd.Context(), bucket)
			if err != nil && cmd.Context().Err() == nil {
				slog.Warn("cannot reach the bucket: check the --s3-* flags", "error", err)
			}
			tuneCollector(mergingGrowth)
			slog.Info("waiting for jobs", "group", options.Group, "concurrency", options.Concurrency)
			return compactor.Run(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	client.add(flags)
	s3Flags(flags, &s3, &bucket)
	flags.StringVar(&options.Group, "group", "default", "the size group whose jobs to take")
	flags.StringVar(&options.Table, "table", "", "take only this table's jobs")
	flags.IntVar(&options.Concurrency, "concurrency", 2, "jobs to run at once")
	flags.StringVar(&options.Worker, "worker", "", "this compactor's name in job histories (default: host name and process id)")
	flags.StringVar(&options.TempDir, "temp-dir", "", "the folder for outputs and sorts in progress (default: the system's)")
	return cmd
}

// reportRetries tells why a client is waiting, but not so often as to fill the screen.
func reportRetries(report func(cause error)) api.Option {
	const interval = 15 * time.Second
	var mu sync.Mutex
	var last time.Time
	return api.WithRetryHook(func(cause error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(last) >= interval {
			last = time.Now()
			report(cause)
		}
	})
}
