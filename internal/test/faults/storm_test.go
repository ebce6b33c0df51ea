package faults

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	faultsPerBurst = 6
	// longHold outlasts a flush lock, a job's lease and Postgres's patience with an idle transaction.
	longHold = 3500 * time.Millisecond
	// clockStep outlasts the test, every lease and an upload's URL. It is far below the retention of verdicts, stages and
	// the log, so every promise that the checker knows holds across it.
	clockStep = time.Hour
	// These are values of Redis's maxmemory.
	tooLittleMemory, noMemoryLimit = "1", "0"
)

// errMissed is a trap that caught nothing. It does not count as a fault.
var errMissed = errors.New("nothing came by")

// fault breaks something, holds it broken, and mends it.
type fault struct {
	kind   string
	inject func(hold time.Duration) error
}

// target is all the faults of one process or wire. It suffers one at a time.
type target []fault

// site is a whole deployment, with wires wherever two of its parts talk.
type site struct {
	url      string
	replicas []*proctest.Process
	// puts has, for each replica, the tap on its requests to MinIO.
	puts    []*tap
	clock   *weirtest.Clock
	redis   *goredis.Client
	targets []target
}

func newSite(env *weirtest.Env, clock *weirtest.Clock) *site {
	t, stack, nginx := env.T, env.Stack, proctest.FreeAddr(env.T)
	s := &site{url: "http://" + nginx, clock: clock, redis: env.Redis()}
	front := reroute(t, &s.url)
	s.targets = []target{
		{crash("crash Postgres", stack.Postgres), freeze("freeze Postgres", stack.Postgres)},
		{crash("crash MinIO", stack.S3), freeze("freeze MinIO", stack.S3)},
		{crash("crash Redis", stack.Redis), freeze("freeze Redis", stack.Redis), emptyRedis(s.redis), fillRedis(s.redis)},
		{step("step the clock ahead and back", clock, clockStep), step("step the clock back and ahead", clock, -clockStep)},
		{cut("cut clients", front), lose("lose a verdict on its way to the client", front.replies, `"committed"`)},
	}
	for i, flags := range [][]string{nil, {"--commit-url", s.url}} {
		stores := env.Config.StoreConfig
		postgres, redis, minio := reroute(t, &stores.PostgresURL), reroute(t, &stores.RedisURL), reroute(t, &stores.S3.Endpoint)
		replica := proctest.Run(t, fmt.Sprint("replica-", i), proctest.Current.ServeCommand(t, stores, append(flags, "--snapshot-entries", "20")...))
		compactor := proctest.Run(t, fmt.Sprint("compactor-", i), proctest.Current.CompactorCommand(t, stores, s.url))
		s.replicas = append(s.replicas, replica)
		s.puts = append(s.puts, minio.requests)
		s.targets = append(s.targets,
			target{crash("kill a replica", replica.Process), freeze("freeze a replica", replica.Process)},
			target{crash("kill a compactor", compactor.Process), freeze("freeze a compactor", compactor.Process)},
			target{
				cut("cut Postgres", postgres), delay("delay Postgres", postgres.replies, ""),
				lose("lose COMMIT", postgres.requests, commitStatement()), delay("delay COMMIT", postgres.requests, commitStatement()),
				lose("lose COMMIT's reply", postgres.replies, "COMMIT\x00"), lose("lose COMMIT's reply", postgres.replies, "COMMIT\x00"),
			},
			target{cut("cut Redis", redis), delay("delay Redis", redis.requests, ""), lose("lose Redis's replies", redis.replies, "")},
			target{cut("cut MinIO", minio), delay("delay MinIO", minio.requests, ""), lose("lose MinIO's replies", minio.replies, "")},
		)
	}
	proctest.Balance(t, nginx, s.replicas[0], s.replicas[1])
	return s
}

// commitStatement is how the name starts under which pgx prepares COMMIT, and so all that a request shows of it.
func commitStatement() string {
	digest := sha256.Sum256([]byte("COMMIT"))
	return fmt.Sprintf("stmtcache_%x", digest[:8])
}

// flushOf is how the request starts in which a worker writes a batch of the table.
func flushOf(env *weirtest.Env, of api.Table) string {
	return fmt.Sprintf("PUT /%s/%sw-", env.Config.Bucket, of.TransactionPrefix)
}

func crash(kind string, p *localstack.Process) fault {
	return fault{kind, func(hold time.Duration) error {
		err := p.Kill()
		time.Sleep(hold / 4) // starting takes a while too
		return errors.Join(err, p.Start(context.Background()))
	}}
}

func freeze(kind string, p *localstack.Process) fault {
	return fault{kind, func(hold time.Duration) error {
		err := p.Signal(syscall.SIGSTOP)
		time.Sleep(hold)
		return errors.Join(err, p.Signal(syscall.SIGCONT))
	}}
}

func emptyRedis(redis *goredis.Client) fault {
	return fault{"empty Redis", func(hold time.Duration) error {
		time.Sleep(hold / 2) // other faults fill the queues meanwhile
		return redis.FlushAll(context.Background()).Err()
	}}
}

func fillRedis(redis *goredis.Client) fault {
	return fault{"fill Redis", func(hold time.Duration) error {
		err := limitRedis(redis, tooLittleMemory)
		time.Sleep(hold)
		return errors.Join(err, limitRedis(redis, noMemoryLimit))
	}}
}

func limitRedis(redis *goredis.Client, maxMemory string) error {
	return redis.ConfigSet(context.Background(), "maxmemory", maxMemory).Err()
}

func step(kind string, clock *weirtest.Clock, by time.Duration) fault {
	return fault{kind, func(hold time.Duration) error {
		err := clock.Set(by)
		time.Sleep(hold)
		return errors.Join(err, clock.Set(0))
	}}
}

func cut(kind string, w *wire) fault {
	return fault{kind, func(hold time.Duration) error {
		w.Stop()
		time.Sleep(hold / 4)
		return w.Start()
	}}
}

func lose(kind string, t *tap, bait string) fault {
	return fault{kind, func(hold time.Duration) error { return missedUnless(t.set(bait, 0, hold/2)) }}
}

func delay(kind string, t *tap, bait string) fault {
	return fault{kind, func(hold time.Duration) error { return missedUnless(t.set(bait, hold, hold/2)) }}
}

func missedUnless(sprung bool) error {
	if sprung {
		return nil
	}
	return errMissed
}

// burst injects overlapping faults into different targets, and returns the kinds that struck once all are mended.
func (s *site) burst(dice *rand.Rand) (kinds []string, err error) {
	var mu sync.Mutex
	var faults sync.WaitGroup
	for _, i := range dice.Perm(len(s.targets))[:faultsPerBurst] {
		f := s.targets[i][dice.IntN(len(s.targets[i]))]
		start, hold := between(dice, 0, 800*time.Millisecond), between(dice, 50*time.Millisecond, 800*time.Millisecond)
		if dice.IntN(15) == 0 {
			hold = longHold
		}
		faults.Go(func() {
			time.Sleep(start)
			failure := f.inject(hold)
			mu.Lock()
			defer mu.Unlock()
			if failure == nil {
				kinds = append(kinds, f.kind)
			} else if !errors.Is(failure, errMissed) {
				err = errors.Join(err, fmt.Errorf("%s: %w", f.kind, failure))
			}
		})
	}
	faults.Wait()
	return kinds, err
}

func between(dice *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(dice.Int64N(int64(high-low)))
}
