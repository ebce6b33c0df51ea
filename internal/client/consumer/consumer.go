// Package consumer lands the records of a Kafka topic in a table, each exactly once.
//
// It keeps no state. Each partition has a source in the table, whose offset moves in the commit of its records, and only from where the
// consumer believes it to stand. So the consumer group only shares out partitions: one who has lost a partition without knowing is refused.
//
// Whatever goes wrong ends a session, and the next one starts from the table's offsets.
package consumer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/records"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/support/loop"
)

// Format is that of a topic's values.
type Format string

// Debezium's changes may be JSON or Avro.
const (
	JSON     Format = "json"
	Avro     Format = "avro"
	Debezium Format = "debezium"
)

// Place is an end of a partition.
type Place string

// The ends.
const (
	Earliest Place = "earliest"
	Latest   Place = "latest"
)

const (
	firstPause, maxPause = 250 * time.Millisecond, 10 * time.Second
	maxDecompressedBytes = 256 << 20
)

// Options say what to consume, and into what.
type Options struct {
	Client       *api.Conn
	Table, Topic string
	// Kafka says how to reach the brokers.
	Kafka []kgo.Opt
	// Group is by default named for the table and the topic.
	Group  string
	Format Format
	// Registry may be nil, unless there is Avro.
	Registry *Registry
	// Metadata gives each row its record's key, time, partition and offset.
	Metadata bool
	// StartAt is for a table that has never had the topic's records. ResumeAt, if set, is where to go on if its offsets are not in the topic.
	StartAt, ResumeAt Place
	Metrics           *Metrics
	Log               *slog.Logger
}

// stop is an error that waiting cannot cure.
type stop struct{ error }

func (s stop) Unwrap() error { return s.error }

func stopf(format string, args ...any) error { return stop{fmt.Errorf(format, args...)} }

// errMoved ends a session whose place in the topic is no longer the table's.
var errMoved = errors.New("the table's offsets have been moved")

type consumer struct {
	Options
	json records.JSON
}

// Run works until ctx ends, and then returns nil. It waits out outages, and returns an error only for what waiting cannot cure.
func Run(ctx context.Context, options Options) error {
	if err := ident.CheckTableName(options.Table); err != nil {
		return err
	}
	options.Group = cmp.Or(options.Group, "weir."+options.Table+"."+options.Topic)
	options.Format, options.StartAt = cmp.Or(options.Format, JSON), cmp.Or(options.StartAt, Earliest)
	options.Metrics, options.Log = cmp.Or(options.Metrics, NewMetrics()), cmp.Or(options.Log, slog.Default())
	c := &consumer{Options: options, json: records.NewJSON()}
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		started := time.Now()
		err := c.runSession(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if isFinal(err) {
			return explained(err)
		}
		if time.Since(started) > maxPause {
			pause = firstPause
		}
		c.Log.Warn("waiting to try again", "reason", explained(err), "pause", pause)
		if !loop.Sleep(ctx, pause) {
			return nil
		}
	}
}

// explained adds the usual causes of a broker's hanging up. An outage looks the same, so it is no reason to stop.
func explained(err error) error {
	if errors.Is(err, kerr.IllegalSaslState) {
		return fmt.Errorf("%w This listener may need no SASL: try without those flags", err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return fmt.Errorf("%w; if this goes on, check --kafka-tls and the flags for SASL", err)
	}
	return err
}

func isFinal(err error) bool {
	_, stops := errors.AsType[stop](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	problem, fromWeir := errors.AsType[*api.Problem](err)
	if stops || untrusted || fromWeir && problem.Code != "" && problem.Status < http.StatusInternalServerError {
		return true
	}
	for _, refusal := range []error{
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.InvalidTopicException, kerr.InvalidGroupID,
	} {
		if errors.Is(err, refusal) {
			return true
		}
	}
	return false
}

// connect makes a client that reads only committed records, and never moves by itself.
func (c *consumer) connect(more ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.ClientID("weir"), kgo.MetadataMaxAge(10 * time.Second), kgo.MetadataMinAge(time.Second),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A partition may end in the marker of a transaction, which its offset must pass too.
		kgo.KeepControlRecords(),
		// These bound the memory. The wait gathers a trickle into a few commits a second.
		kgo.FetchMaxBytes(3 << 20), kgo.FetchMaxPartitionBytes(1 << 20), kgo.MaxConcurrentFetches(4), kgo.MaxDecompressBatchBytes(maxDecompressedBytes),
		kgo.FetchMinBytes(1 << 20), kgo.FetchMaxWait(100 * time.Millisecond),
	}, more, c.Kafka)...)
	if err != nil {
		return nil, stop{err}
	}
	return client, nil
}
