package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/client/consumer"
)

func consumeCommand() *cobra.Command {
	var (
		client                                   clientFlags
		kafka                                    kafkaFlags
		options                                  consumer.Options
		format, startAt, resumeAt, metricsListen string
	)
	cmd := &cobra.Command{
		Use:   "consume TABLE",
		Short: "Land the records of a Kafka topic in a table, each exactly once",
		Long: `The topic's offsets are kept in the table, and move in the same commit as its rows. Run as many consumers as the
topic has partitions, and stop or kill them at any time. A missing table is created from the first records.

A consumer waits out outages of Kafka, the registry and the server. A bad record is kept in the column _rescued, or as a dead letter.`,
		Example: `  weir consume clicks --brokers kafka:9092 --topic clicks
  weir consume users --brokers kafka:9092 --topic shop.public.users --format debezium`,
		Args: needs("TABLE"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.Table, options.Format = args[0], consumer.Format(format)
			options.StartAt, options.ResumeAt = consumer.Place(startAt), consumer.Place(resumeAt)
			if options.Kafka, options.Registry, err = kafka.open(); err != nil {
				return err
			}
			if err := checkConsumer(options); err != nil {
				return err
			}
			options.Client, err = client.connect(reportRetries(func(cause error) { slog.Warn("waiting for the server", "error", cause) }))
			if err != nil {
				return err
			}
			defer options.Client.Close()
			options.Metrics = consumer.NewMetrics()
			stop, err := serveMetrics(cmd.Context(), metricsListen, options.Metrics)
			if err != nil {
				return err
			}
			defer stop()
			return consumer.Run(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	client.add(flags)
	kafka.add(flags)
	flags.StringVar(&options.Topic, "topic", "", "the topic")
	flags.StringVar(&options.Group, "consumer-group", "", "the consumer group (default: weir.TABLE.TOPIC)")
	flags.StringVar(&format, "format", "json", "json, avro, or debezium in either")
	flags.BoolVar(&options.Metadata, "metadata", false, "give each row the columns _key, _timestamp, _partition and _offset")
	flags.StringVar(&startAt, "start-at", "earliest", "where a table that has never had the topic starts: earliest or latest")
	flags.StringVar(&resumeAt, "resume-at", "", "where to go on if records have expired unread, or the topic was made again: earliest or latest (default: stop)")
	flags.StringVar(&metricsListen, "metrics-listen", "", "serve /metrics at this address, such as 127.0.0.1:9090")
	return cmd
}

func checkConsumer(o consumer.Options) error {
	places := []consumer.Place{consumer.Earliest, consumer.Latest}
	switch {
	case o.Topic == "":
		return errors.New("give --topic")
	case !slices.Contains([]consumer.Format{consumer.JSON, consumer.Avro, consumer.Debezium}, o.Format):
		return errors.New("--format must be json, avro or debezium")
	case o.Format == consumer.Avro && o.Registry == nil:
		return errors.New("--format avro needs --registry")
	case o.Format == consumer.JSON && o.Registry != nil:
		return errors.New("--registry needs --format avro or debezium")
	case !slices.Contains(places, o.StartAt) || o.ResumeAt != "" && !slices.Contains(places, o.ResumeAt):
		return errors.New("--start-at and --resume-at must be earliest or latest")
	}
	return nil
}

// serveMetrics does nothing without an address.
func serveMetrics(ctx context.Context, address string, metrics http.Handler) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving metrics: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metrics)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	return func() { _ = server.Close() }, nil
}
