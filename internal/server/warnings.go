package server

import (
	"context"
	"log/slog"
	"time"

	"github.com/weir/weir/storage/postgres"
	"github.com/weir/weir/storage/redis"
)

// warnOfPostgres does not stop the start: the settings are the operator's choice.
func warnOfPostgres(ctx context.Context, db *postgres.DB, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	risks, err := db.Risks(ctx)
	if err != nil {
		log.Warn("Postgres's settings cannot be checked; make sure of fsync on", "error", err)
	}
	for _, risk := range risks {
		log.Warn(risk)
	}
}

// warnOfRedis does not stop the start: reads work without Redis, and its settings are the operator's choice.
func warnOfRedis(ctx context.Context, client *redis.Client, log *slog.Logger) {
	err := client.CheckQueues(ctx)
	switch {
	case redis.Refused(err):
		log.Warn("Redis turns Weir away, so commits get a 503; check --redis-url and the user's rights", "error", err)
		return
	case err != nil:
		log.Warn("Redis does not answer, so commits get a 503 until it does; check --redis-url", "error", err)
		return
	}
	err = client.CheckNotifications(ctx)
	if redis.Refused(err) {
		log.Warn("Redis's user may not publish and subscribe on weir:*, so replicas learn of each other's changes late", "error", err)
	}
	risks, err := client.Risks(ctx)
	if err != nil {
		log.Warn("Redis's settings cannot be checked; make sure of appendonly yes, appendfsync always and maxmemory-policy noeviction", "error", err)
	}
	for _, risk := range risks {
		log.Warn(risk)
	}
}
