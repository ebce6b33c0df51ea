package localstack

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
)

const minRedisMajor = 7

// Every write is synced before its reply, and no stream is ever evicted.
const redisConfig = `bind 127.0.0.1
port %d
requirepass %s
appendonly yes
appendfsync always
maxmemory-policy noeviction
save ""
`

func findRedis(ctx context.Context) (string, error) {
	return findVersion(ctx, "redis-server", fmt.Sprintf("%d or later", minRedisMajor),
		func(major int) bool { return major >= minRedisMajor })
}

func (s *Stack) startRedis(ctx context.Context, program string, st state) (err error) {
	if err := os.MkdirAll(s.path("redis"), 0o700); err != nil {
		return err
	}
	// A file keeps the password out of the process list.
	config := s.path("redis", "redis.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, redisConfig, st.RedisPort, st.RedisPassword), 0o600); err != nil {
		return err
	}

	c := s.command("redis", program)
	c.Args = []string{config}
	if s.disposable {
		c.Args = append(c.Args, "--appendonly", "no")
	}
	c.Dir = s.path("redis")
	c.Addr = loopback(st.RedisPort)
	c.Ready = redisProbe(st.RedisPassword)
	s.RedisURL = fmt.Sprintf("redis://:%s@%s/0", st.RedisPassword, c.Addr)
	s.Redis, err = Run(ctx, c)
	return err
}

// redisProbe waits for PONG, which Redis withholds while it loads its data.
func redisProbe(password string) Probe {
	return func(ctx context.Context, addr string) error {
		return exchange(ctx, addr, []byte("AUTH "+password+"\r\nPING\r\n"), func(r *bufio.Reader) error {
			for _, want := range []string{"+OK", "+PONG"} {
				line, err := r.ReadString('\n')
				if err != nil {
					return err
				}
				got := strings.TrimSpace(line)
				if got != want {
					return fmt.Errorf("it answered %q", got)
				}
			}
			return nil
		})
	}
}
