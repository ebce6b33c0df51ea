package rig

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/support/loop"
)

// patience bounds every wait for a state.
const patience = 2 * time.Minute

// PeakBytes is the most memory that a running process has had resident. It is NaN except on Linux.
func PeakBytes(p *localstack.Process) float64 { return statusBytes(p, "VmHWM:") }

// ResidentBytes is like PeakBytes, for this moment.
func ResidentBytes(p *localstack.Process) float64 { return statusBytes(p, "VmRSS:") }

func statusBytes(p *localstack.Process, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())) // a missing file has no such field
	return 1024 * numberAfter(string(status), field)
}

// numberAfter reads the number that follows a word at the start of a line, or gives NaN.
func numberAfter(text, word string) float64 {
	for line := range strings.Lines(text) {
		var first string
		var number float64
		_, err := fmt.Sscan(line, &first, &number)
		if err == nil && first == word {
			return number
		}
	}
	return math.NaN()
}

// Metric reads one series, named with its labels as /metrics prints them. A missing one is NaN.
func (s *Server) Metric(ctx context.Context, series string) (float64, error) {
	page, err := s.Do(ctx, http.MethodGet, "/metrics", "")
	return numberAfter(string(page), series), err
}

// Await calls reached at intervals until it returns true.
func Await(ctx context.Context, what string, interval time.Duration, reached func() (bool, error)) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		ok, err := reached()
		if ok || err != nil {
			return err
		}
		if !loop.Sleep(ctx, interval) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("waited %s for %s", patience, what)
}

// AwaitPolls waits until so many requests for jobs are parked.
func (s *Server) AwaitPolls(ctx context.Context, polls int) error {
	return Await(ctx, "polls to park", 5*time.Millisecond, func() (bool, error) {
		parked, err := s.Metric(ctx, "weir_parked_polls")
		return parked >= float64(polls), err
	})
}

// AwaitCalm waits until background work has caught up: the server and its database have both idled for two seconds.
func (s *Server) AwaitCalm(ctx context.Context) error {
	const (
		interval, looks = 500 * time.Millisecond, 4
		idleCPUSeconds  = 0.05
		busyBackends    = `SELECT count(*) FROM pg_stat_activity
			WHERE datname = $1 AND state <> 'idle' AND now() - xact_start > interval '50 ms'`
	)
	return s.Site.rig.withPostgres(ctx, func(conn *pgx.Conn) error {
		calm := 0
		before := math.Inf(-1)
		return Await(ctx, "background work to end", interval, func() (bool, error) {
			var busy int
			if err := conn.QueryRow(ctx, busyBackends, s.Site.database).Scan(&busy); err != nil {
				return false, err
			}
			cpu, err := s.Metric(ctx, "process_cpu_seconds_total")
			calm++
			if busy > 0 || cpu-before > idleCPUSeconds {
				calm = 0
			}
			before = cpu
			return calm == looks, err
		})
	})
}

// Profile calls work, and saves the server's CPU profile over the first span of it, if the rig keeps profiles.
func (s *Server) Profile(ctx context.Context, name string, span time.Duration, work func() error) error {
	if s.pprofAddr == "" {
		return work()
	}
	dir := s.Site.rig.options.ProfileDir
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", s.pprofAddr, math.Ceil(span.Seconds()))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	var both errgroup.Group
	both.Go(work)
	both.Go(func() error {
		profile, err := Send(request)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, name+".pprof"), profile, 0o644)
	})
	return both.Wait()
}
