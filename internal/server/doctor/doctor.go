// Package doctor tries on real stores all that Weir assumes of them. It migrates nothing, and deletes what it writes.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/storage/objects"
	"github.com/weir/weir/storage/postgres"
	"github.com/weir/weir/storage/redis"
)

const (
	checkTimeout = 20 * time.Second
	maxSkew      = 5 * time.Second
)

// errSkipped is the error of a check that has nothing to try. It makes no finding.
var errSkipped = errors.New("skipped")

// Finding is the outcome of one check.
type Finding struct {
	Store, Check string
	// Err is nil if the check has passed. Advice says what a failure means, and what to do.
	Err    error
	Advice string
	// Optional is set if Weir is safe without it.
	Optional bool
}

// check is one thing to try. Those after one that is first are tried only if that passes.
type check struct {
	name, advice    string
	try             func(context.Context) error
	first, optional bool
}

// Run gives report each finding as it is made.
func Run(ctx context.Context, config server.StoreConfig, report func(Finding)) error {
	if err := config.Check(); err != nil {
		return err
	}
	db, err := postgres.Open(ctx, config.PostgresURL)
	if err != nil {
		return fmt.Errorf("--postgres-url: %w", err)
	}
	defer db.Close()
	queues, err := redis.Open(ctx, config.RedisURL, "doctor")
	if err != nil {
		return fmt.Errorf("--redis-url: %w", err)
	}
	defer queues.Close()
	store, err := objects.Open(config.S3)
	if err != nil {
		return fmt.Errorf("--s3-endpoint: %w", err)
	}
	defer store.Close()
	tryAll(ctx, "Postgres", postgresChecks(db), report)
	tryAll(ctx, "Redis", redisChecks(queues), report)
	tryObjects(ctx, store, config.S3, config.Bucket, report)
	return ctx.Err()
}

// tryAll reports whether the checks that come first have passed.
func tryAll(ctx context.Context, store string, checks []check, report func(Finding)) bool {
	for _, c := range checks {
		if ctx.Err() != nil {
			break
		}
		limited, cancel := context.WithTimeout(ctx, checkTimeout)
		err := c.try(limited)
		cancel()
		if errors.Is(err, errSkipped) {
			continue
		}
		report(Finding{Store: store, Check: c.name, Err: err, Advice: c.advice, Optional: c.optional})
		if err != nil && c.first {
			return false
		}
	}
	return true
}

// unless is the error of a check that got an answer, but the wrong one.
func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func checkClock(theirs time.Time) error {
	skew := time.Since(theirs).Abs()
	return unless(skew <= maxSkew, "it is %s from this machine's", skew.Round(time.Second))
}

func noRisks(list func(context.Context) ([]string, error)) func(context.Context) error {
	return func(ctx context.Context) error {
		risks, err := list(ctx)
		return cmp.Or(err, unless(len(risks) == 0, "%s", strings.Join(risks, "; ")))
	}
}

func postgresChecks(db *postgres.DB) []check {
	var facts postgres.Facts
	return []check{
		{name: "answers", first: true, advice: "Weir cannot start. Check --postgres-url, and that the user may connect.", try: func(ctx context.Context) (err error) {
			facts, err = db.Facts(ctx)
			return err
		}},
		{name: "has the time of this machine", advice: "Retention waits for both clocks, and leases may end early. Run NTP on both machines.", try: func(context.Context) error {
			return checkClock(facts.Now)
		}},
		{name: "is version 15 or later", advice: "Weir's SQL needs that. Upgrade it.", try: func(context.Context) error {
			return unless(facts.Version >= 15, "it is version %d", facts.Version)
		}},
		{name: "takes writes", advice: "No commit can apply. Give the primary's address.", try: func(context.Context) error {
			return unless(!facts.Standby, "it is a standby")
		}},
		{name: "lets the user make tables", advice: "Weir cannot migrate. GRANT USAGE, CREATE ON SCHEMA public to the user.", try: func(context.Context) error {
			return unless(facts.MayCreate, "the user lacks that right")
		}},
		{name: "is durable", advice: "Commits that were answered could be lost.", try: noRisks(db.Risks)},
		{name: "vacuums by itself", advice: "Weir's tables would grow without end. Set autovacuum on.", try: func(context.Context) error {
			return unless(facts.Vacuumed, "autovacuum is off")
		}},
		{name: "keeps sessions", advice: "Weir's settings, synchronous_commit among them, would be lost. Connect directly, or set pool_mode = session.", try: func(ctx context.Context) error {
			keeps, err := db.KeepsSessions(ctx)
			return cmp.Or(err, unless(keeps, "connections share their backends"))
		}},
	}
}

func redisChecks(client *redis.Client) []check {
	const rights = "Use Redis 7 or later, and give the user the ACL that the manual has under Operations."
	return []check{
		{name: "answers", first: true, advice: "Commits would get a 503. Check --redis-url.", try: client.Ping},
		{name: "runs the queue's scripts", advice: "Commits would get a 503. " + rights, try: client.CheckQueues},
		{name: "takes writes", advice: "Commits would get a 503. Give the primary's address. " + rights, try: func(ctx context.Context) error {
			_, err := client.LockWriter(ctx, "probe", "doctor", time.Millisecond)
			return err
		}},
		{name: "passes notifications", optional: true, advice: "Replicas would learn of each other's changes late. " + rights, try: client.CheckNotifications},
		{name: "is durable", advice: "Commits that were accepted, but not yet committed, could be lost.", try: noRisks(client.Risks)},
	}
}
