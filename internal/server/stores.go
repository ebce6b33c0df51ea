package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/service/checkpoint"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/service/repair"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/objects"
	"github.com/weir/weir/storage/postgres"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/redis"
)

// startTimeout is how long a store may take to come up, as when all containers start together.
const startTimeout = 20 * time.Second

// Stores are the three stores and the name of the server's bucket. Only wiring holds all of them.
type Stores struct {
	DB      *postgres.DB
	Redis   *redis.Client
	Objects *objects.Store
	Bucket  string
	// bucketFound is false if the object store was down when the stores were opened.
	bucketFound bool
}

// Close closes those of the stores that are open.
func (s Stores) Close() {
	if s.Redis != nil {
		s.Redis.Close()
	}
	if s.Objects != nil {
		s.Objects.Close()
	}
	if s.DB != nil {
		s.DB.Close()
	}
}

// Own returns the place of a key in the server's bucket.
func (s Stores) Own(key string) objectkey.Location {
	return objectkey.Location{Bucket: s.Bucket, Key: key}
}

func (s Stores) own() objects.Bucket { return s.Objects.Bucket(s.Bucket) }

func (s Stores) history() *history.Reader { return &history.Reader{DB: s.DB, Bucket: s.own()} }

// ForRepair returns what weir verify, rebuild, rewind and reject work on.
func (s Stores) ForRepair() repair.Stores {
	return repair.Stores{
		DB: s.DB, Change: s.changeForRepair, Queue: s.Redis, Objects: s.Objects, Bucket: s.own(), History: s.history(), Checkpoints: checkpoint.NewStore(s.own()),
	}
}

// OpenStores connects to the stores, migrates the database and creates the bucket. Close them with Stores.Close.
func OpenStores(ctx context.Context, config StoreConfig, log *slog.Logger) (stores Stores, err error) {
	if err := config.Check(); err != nil {
		return stores, err
	}
	defer func() {
		if err != nil {
			stores.Close()
		}
	}()
	stores.Bucket = config.Bucket
	if stores.Objects, err = objects.Open(config.S3); err != nil {
		return stores, fmt.Errorf("--s3-endpoint: %w", err)
	}
	if stores.DB, err = postgres.Open(ctx, config.PostgresURL); err != nil {
		return stores, fmt.Errorf("--postgres-url: %w", err)
	}
	installation, err := prepareDatabase(ctx, stores.DB, log)
	if err != nil {
		return stores, fmt.Errorf("check --postgres-url: %w", err)
	}
	err = stores.ensureBucket(ctx)
	if fault.Is(err, fault.Unavailable) {
		log.Warn("the object store does not answer, so commits stay queued until it does; check --s3-endpoint", "error", err)
	} else if err != nil {
		return stores, err
	}
	stores.bucketFound = err == nil
	if stores.Redis, err = redis.Open(ctx, config.RedisURL, installation); err != nil {
		return stores, fmt.Errorf("--redis-url: %w", err)
	}
	return stores, nil
}

func (s Stores) ensureBucket(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if err := s.Objects.EnsureBucket(ctx, s.Bucket); err != nil {
		return fmt.Errorf("the bucket %q cannot be reached; check --s3-endpoint, --s3-region and the keys: %w", s.Bucket, err)
	}
	return nil
}

// awaitBucket does what the start could not, once the object store answers.
func (s Stores) awaitBucket(ctx context.Context, log *slog.Logger) {
	if s.bucketFound {
		return
	}
	ctx, found := context.WithCancel(ctx)
	defer found()
	loop.Every(ctx, log, "reaching the bucket", 250*time.Millisecond, func(ctx context.Context) error {
		err := s.ensureBucket(ctx)
		if err == nil {
			found()
		}
		return err
	})
}

// prepareDatabase migrates, and returns the installation's id. It outwaits whatever blocks a migration.
func prepareDatabase(ctx context.Context, db *postgres.DB, log *slog.Logger) (installation string, err error) {
	const pause = 2 * time.Second
	prepare := func(ctx context.Context) (err error) {
		if err := db.Ping(ctx); err != nil {
			return err
		}
		if err := db.Migrate(); err != nil {
			return err
		}
		installation, err = db.Installation(context.WithoutCancel(ctx))
		return err
	}
	for {
		err = retryOutages(ctx, log, prepare)
		if !errors.Is(err, pgpool.ErrMigrationBlocked) {
			return installation, err
		}
		log.Warn("waiting to migrate the database", "error", err)
		if !loop.Sleep(ctx, pause) {
			return "", err
		}
	}
}

func retryOutages(ctx context.Context, log *slog.Logger, try func(context.Context) error) error {
	deadline := time.Now().Add(startTimeout)
	for tries := 0; ; tries++ {
		limited, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := try(limited)
		cancel()
		if !fault.Is(err, fault.Unavailable) || time.Now().After(deadline) {
			return err
		}
		if tries == 0 {
			log.Warn("waiting for a store", "for", startTimeout, "error", err)
		}
		if !loop.Sleep(ctx, 250*time.Millisecond) {
			return err
		}
	}
}
