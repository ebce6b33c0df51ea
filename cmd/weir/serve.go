package main

import (
	"context"
	"log/slog"
	"net/http"
	_ "net/http/pprof" //nolint:gosec // only --pprof-listen serves the default mux
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/internal/server"
)

// exitTimeout ends a shutdown that a hung store holds up. Nothing is lost by it: any step may be cut short.
const exitTimeout = 8 * time.Second

func serveCommand() *cobra.Command {
	config := server.Defaults()
	var profiles string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a replica: the API, batching and background work",
		Long: `Runs one replica. It migrates the database and creates the bucket if need be. Any number of replicas may share
the same three stores. SIGTERM shuts down within 10 seconds, and SIGHUP reloads the tokens file.`,
		Example: `  weir serve --postgres-url postgres://weir@db/weir --redis-url redis://cache:6379 \
    --s3-endpoint http://minio:9000 --listen 0.0.0.0:8080 --tokens-file /etc/weir/tokens`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signal.Ignore(syscall.SIGHUP) // until there are tokens to reload
			config.Log = slog.Default()
			replica, err := server.New(cmd.Context(), config)
			if err != nil {
				return err
			}
			if profiles != "" {
				go serveProfiles(profiles)
			}
			slog.Info("serving", "url", replica.URL())
			return serve(cmd.Context(), replica)
		},
	}
	flags := cmd.Flags()
	storeFlags(flags, &config.StoreConfig)
	replicaFlags(flags, &config)
	flags.StringVar(&config.S3.STS.Endpoint, "sts-endpoint", "", "where short-lived keys come from (default: the object store itself)")
	flags.StringVar(&config.S3.STS.Role, "sts-role", "", "the ARN of the role that short-lived keys assume, on Amazon")
	flags.StringVar(&config.CommitURL, "commit-url", "", "flush through this server's transactions route, not in process")
	flags.StringVar(&config.CommitToken, "commit-token", "", "an admin token for --commit-url")
	flags.StringVar(&profiles, "pprof-listen", "", "an address for Go's profiles; it takes no token, so keep it on loopback")
	return cmd
}

// serveProfiles runs until the process ends, so that a shutdown can be profiled too.
func serveProfiles(address string) {
	web := &http.Server{Addr: address, Handler: http.DefaultServeMux, ReadHeaderTimeout: 10 * time.Second}
	slog.Error("--pprof-listen", "error", web.ListenAndServe())
}

func replicaFlags(flags *pflag.FlagSet, c *server.Config) {
	flags.StringVar(&c.Listen, "listen", c.Listen, "the address to serve on")
	flags.StringVar(&c.TokensFile, "tokens-file", "", "a file with one ROLE TOKEN [name=NAME] [tables=PATTERNS] a line; without it anyone may do anything")
	flags.BoolVar(&c.InsecureNoAuth, "insecure-no-auth", false, "allow an address beyond loopback without --tokens-file")
	flags.StringVar(&c.TLSCert, "tls-cert", "", "a PEM certificate, to serve HTTPS")
	flags.StringVar(&c.TLSKey, "tls-key", "", "the PEM key of --tls-cert")
	flags.StringVar(&c.OTLPEndpoint, "otlp-endpoint", os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), "send traces to this OTLP/HTTP collector, such as http://collector:4318")
	flags.IntVar(&c.Workers, "workers", c.Workers, "flushes that run at once")
	flags.Var(seconds{&c.MaxWait}, "max-wait", "the longest wait of a request; keep it below the load balancer's timeout")
	flags.Var(seconds{&c.UploadLife}, "upload-life", "how long a presigned upload is valid")
	flags.Int64Var(&c.MaxWaiting, "max-waiting", c.MaxWaiting, "requests that may wait at once")
	flags.Int64Var(&c.MaxBodyBytes, "max-body-bytes", c.MaxBodyBytes, "bytes of request bodies in flight, half of them kept for small ones")
	flags.Int64Var(&c.MaxQueuedCommits, "max-queued-commits", c.MaxQueuedCommits, "commits in one table's queue")
	flags.Int64Var(&c.MaxQueuedBytes, "max-queued-bytes", c.MaxQueuedBytes, "bytes in one table's queue")
	flags.Int64Var(&c.CheckpointEntries, "snapshot-entries", c.CheckpointEntries, "log entries after which a table's log gets a checkpoint")
	flags.Int64Var(&c.CheckpointRemovals, "snapshot-removals", c.CheckpointRemovals, "removed files after which a table's log gets a checkpoint")
}

// serve runs a replica until ctx ends, and reloads its tokens on SIGHUP.
func serve(ctx context.Context, replica *server.Server) error {
	tuneCollector(servingGrowth)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	done := make(chan error, 1)
	go func() { done <- replica.Run(ctx) }()
	for ctx.Err() == nil {
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
		case <-hangups:
			if err := replica.ReloadTokens(); err != nil {
				slog.Error("the tokens stay as they were", "error", err)
			} else {
				slog.Info("reloaded the tokens")
			}
		}
	}
	slog.Info("shutting down")
	select {
	case err := <-done:
		return err
	case <-time.After(exitTimeout):
		slog.Warn("a store does not answer; leaving its work to the next replica")
		return nil
	}
}
