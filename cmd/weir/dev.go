package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/client/compactor"
	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/storage/objects"
)

func devCommand() *cobra.Command {
	config := server.Defaults()
	var dir, token string
	var compactors int
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a server, a compactor and their stores on this machine",
		Long: `Starts Redis, Postgres and MinIO on free loopback ports, then a server and a compactor. All data stays in --dir
from one run to the next. Without MinIO, an embedded S3 server takes its place.`,
		Example: "  weir dev\n  weir dev --listen 127.0.0.1:9090 --dir /tmp/weir",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.TokensFile != "" && token == "" && compactors > 0 {
				return errors.New("with --tokens-file, give the compactor a compactor's or an admin's token with --token, or run none with --concurrency 0")
			}
			config.Log = slog.Default()
			stack, err := localstack.Start(cmd.Context(), localstack.Options{Dir: dir, Log: config.Log})
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, stack.Stop()) }()
			config.StoreConfig = server.LocalStores(stack)
			replica, err := server.New(cmd.Context(), config)
			if err != nil {
				return err
			}
			parts, ctx := errgroup.WithContext(cmd.Context())
			// The server outlives the compactor, which needs it to release its jobs.
			serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
			parts.Go(func() error { return serve(serving, replica) })
			parts.Go(func() error {
				defer stopServing()
				if err := welcome(cmd.OutOrStdout(), dir, replica.URL(), config.StoreConfig); err != nil {
					return err
				}
				return runDevCompactor(ctx, clientFlags{replica.URL(), token}, config.S3, compactors)
			})
			return parts.Wait()
		},
	}
	replicaFlags(cmd.Flags(), &config)
	cmd.Flags().StringVar(&dir, "dir", ".weir", "the folder that holds all data")
	cmd.Flags().IntVar(&compactors, "concurrency", 2, "jobs that the compactor runs at once; 0 for no compactor")
	cmd.Flags().StringVar(&token, "token", "", "the compactor's token, with --tokens-file")
	return cmd
}

func runDevCompactor(ctx context.Context, client clientFlags, s3 objects.Config, concurrency int) error {
	if concurrency == 0 {
		<-ctx.Done()
		return nil
	}
	conn, err := client.connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	store, err := objects.Open(s3)
	if err != nil {
		return err
	}
	defer store.Close()
	return compactor.Run(ctx, compactor.Options{Client: conn, Objects: store, Worker: "dev", Concurrency: concurrency})
}

// welcome writes the variables that lead other programs to this stack, and says what to try.
func welcome(out io.Writer, dir, url string, stores server.StoreConfig) error {
	var variables strings.Builder
	for _, pair := range [][2]string{
		{"WEIR_URL", url}, {"WEIR_POSTGRES_URL", stores.PostgresURL}, {"WEIR_REDIS_URL", stores.RedisURL},
		{"WEIR_S3_ENDPOINT", stores.S3.Endpoint}, {"WEIR_S3_REGION", stores.S3.Region},
		{"WEIR_S3_ACCESS_KEY", stores.S3.AccessKey}, {"WEIR_S3_SECRET_KEY", stores.S3.SecretKey},
		{"AWS_ENDPOINT_URL", stores.S3.Endpoint}, {"AWS_REGION", stores.S3.Region}, {"AWS_ALLOW_HTTP", "true"},
		{"AWS_ACCESS_KEY_ID", stores.S3.AccessKey}, {"AWS_SECRET_ACCESS_KEY", stores.S3.SecretKey},
	} {
		fmt.Fprintf(&variables, "export %s='%s'\n", pair[0], pair[1])
	}
	file := filepath.Join(dir, "env")
	if err := os.WriteFile(file, []byte(variables.String()), 0o600); err != nil {
		return fmt.Errorf("writing the stack's variables: %w", err)
	}
	_, err := fmt.Fprintf(out, `
Weir is ready at %[1]s. Ctrl-C stops it. In another terminal, try:

  curl -X PUT %[1]s/tables/hello -d '{"schema": [{"name": "word", "type": "string"}]}'
  curl %[1]s/tables/hello/rows -d '[{"word": "hello"}, {"word": "world"}]'
  curl %[1]s/tables/hello/files

  . %[2]s    # points weir and Delta readers at this server and its object store
  %[3]s put mytable FILE    # CSV, JSON lines or Parquet

Dashboard: %[1]s/ui    API: %[1]s/docs

`, url, shellPath(file), os.Args[0])
	return err
}

// shellPath spells a path so that a shell's dot command takes it as it is.
func shellPath(path string) string {
	if !filepath.IsAbs(path) {
		path = "./" + path
	}
	if strings.ContainsAny(path, " $&;()\"'") {
		return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return path
}
