package localstack

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// StartStandby copies the stack's Postgres, which restarts for that, and runs the copy as a streaming standby until
// Stop. A stack can have one.
func (s *Stack) StartStandby(ctx context.Context) (*Process, error) {
	data := s.path("standby")
	if err := s.Postgres.Stop(); err != nil {
		return nil, err
	}
	err := errors.Join(os.Mkdir(data, 0o700), os.CopyFS(data, os.DirFS(s.path("postgres"))),
		os.WriteFile(filepath.Join(data, "standby.signal"), nil, 0o600), s.Postgres.Start(ctx))
	if err != nil {
		return nil, err
	}
	account, err := postgresAccount()
	if err == nil && account != nil {
		err = filepath.WalkDir(data, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Chown(path, int(account.Uid), int(account.Gid)))
		})
	}
	if err != nil {
		return nil, err
	}
	port, claim, err := claimPort(0)
	if err != nil {
		return nil, err
	}
	s.onStop(claim.Close)
	standby, err := s.runPostgres(ctx, account, data, port, nil, "primary_conninfo="+s.PostgresURL)
	if err == nil {
		s.onStop(standby.Stop)
	}
	return standby, err
}
