package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"time"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/objects"
)

// StoreConfig says where the three stores are.
type StoreConfig struct {
	PostgresURL, RedisURL string
	S3                    objects.Config
	Bucket                string
}

// Config is all that a replica is told. Start from Defaults.
type Config struct {
	StoreConfig
	Listen          string
	TLSCert, TLSKey string
	TokensFile      string
	InsecureNoAuth  bool

	Workers                int
	CommitURL, CommitToken string

	MaxWait, UploadLife              time.Duration
	MaxWaiting, MaxBodyBytes         int64
	MaxQueuedCommits, MaxQueuedBytes int64

	// A table gets a checkpoint after this many log entries, or this many removed files.
	CheckpointEntries, CheckpointRemovals int64

	// OTLPEndpoint, if set, is the URL of a collector of traces.
	OTLPEndpoint string

	Log *slog.Logger
	// Hook lets tests stop work between two steps.
	Hook loop.Hook
	// Speedup lets tests have Delta publishing and clean-up run so many times as often.
	Speedup int
}

// Defaults lacks only the stores' addresses.
func Defaults() Config {
	return Config{
		StoreConfig: StoreConfig{Bucket: "weir", S3: objects.Config{Region: objects.DefaultRegion}},
		Listen:      "127.0.0.1:8080", Workers: 8,
		MaxWait: 25 * time.Second, UploadLife: time.Hour,
		MaxWaiting: 20_000, MaxBodyBytes: 64 << 20,
		MaxQueuedCommits: 200_000, MaxQueuedBytes: 256 << 20,
		CheckpointEntries: 5_000, CheckpointRemovals: 50_000,
		Log: slog.Default(),
	}
}

// faults collects what is wrong with a configuration, in the words of the flags.
type faults []error

func (f *faults) unless(ok bool, format string, args ...any) {
	if !ok {
		*f = append(*f, fmt.Errorf(format, args...))
	}
}

// Check names the flags that are missing or wrong.
func (c *StoreConfig) Check() error {
	var f faults
	f.unless(c.PostgresURL != "", "--postgres-url is missing")
	f.unless(c.RedisURL != "", "--redis-url is missing")
	f.unless(c.S3.Endpoint != "", "--s3-endpoint is missing")
	if len(f) > 0 {
		f.unless(false, "name the three stores; weir dev starts its own, and `. .weir/env` then names them")
	}
	return errors.Join(f...)
}

func (c *Config) check() error {
	const week = 7 * 24 * time.Hour
	f := faults{c.Check()}
	f.unless(c.Workers >= 1, "--workers must be at least 1")
	f.unless(c.MaxWait >= 0 && c.MaxWait <= time.Hour, "--max-wait must be from 0 to 3600 seconds")
	f.unless(c.UploadLife >= time.Second && c.UploadLife <= week, "--upload-life must be from 1 second to 7 days")
	f.unless(min(c.MaxWaiting, c.MaxBodyBytes, c.MaxQueuedCommits, c.MaxQueuedBytes) >= 1, "every --max-… limit must be at least 1")
	f.unless(min(c.CheckpointEntries, c.CheckpointRemovals) >= 1, "--snapshot-entries and --snapshot-removals must be at least 1")
	f.unless((c.TLSCert == "") == (c.TLSKey == ""), "--tls-cert and --tls-key go together")
	commitURL, err := url.Parse(c.CommitURL)
	f.unless(c.CommitURL == "" || err == nil && commitURL.Host != "", "--commit-url must be a URL such as http://weir:8080")

	host, _, err := net.SplitHostPort(c.Listen)
	f.unless(err == nil, "--listen must be an address such as 127.0.0.1:8080")
	local := host == "localhost" || net.ParseIP(host).IsLoopback()
	f.unless(err != nil || local || c.TokensFile != "" || c.InsecureNoAuth,
		"--listen %s is open to other machines: give --tokens-file, or --insecure-no-auth if the network is trusted", c.Listen)
	return errors.Join(f...)
}

// LocalStores points at a local stack.
func LocalStores(stack *localstack.Stack) StoreConfig {
	return StoreConfig{
		PostgresURL: stack.PostgresURL, RedisURL: stack.RedisURL, Bucket: Defaults().Bucket,
		S3: objects.Config{Endpoint: stack.S3Endpoint, Region: stack.S3Region, AccessKey: stack.S3AccessKey, SecretKey: stack.S3SecretKey},
	}
}
