package rig

import (
	"context"
	"errors"
	"net/url"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/server"
)

// Site is one installation: a database, a bucket and the processes that use them. Each run has its own, so that it
// inherits neither data nor background work from the one before.
type Site struct {
	// StoreConfig is what new processes are told. It may be pointed at proxies.
	server.StoreConfig

	rig      *Rig
	database string
	// token is an admin's, if the site's replicas want one.
	token   string
	closers []func() error
}

// WithSite calls use with an empty site, and removes the site afterwards.
func (r *Rig) WithSite(ctx context.Context, use func(*Site) error) (err error) {
	s := &Site{StoreConfig: server.LocalStores(r.Stack), rig: r, database: r.unique("site")}
	at, err := url.Parse(s.PostgresURL)
	if err != nil {
		return err
	}
	at.Path = s.database
	s.PostgresURL = at.String()
	s.Bucket = s.database
	if err := r.Objects.EnsureBucket(ctx, s.Bucket); err != nil {
		return err
	}
	if err := r.execSQL(ctx, "CREATE DATABASE "+s.database); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close(context.WithoutCancel(ctx))) }()
	return use(s)
}

// WithServer is WithSite for a site with one replica.
func (r *Rig) WithServer(ctx context.Context, use func(*Server) error) error {
	return r.WithSite(ctx, func(site *Site) error {
		replica, err := site.Serve(ctx)
		if err != nil {
			return err
		}
		return use(replica)
	})
}

func (s *Site) close(ctx context.Context) (err error) {
	for i := len(s.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, s.closers[i]())
	}
	return errors.Join(err, s.rig.execSQL(ctx, "DROP DATABASE "+s.database+" WITH (FORCE)"))
}

func (s *Site) variables() []string {
	return []string{
		"WEIR_POSTGRES_URL=" + s.PostgresURL, "WEIR_REDIS_URL=" + s.RedisURL,
		"WEIR_S3_ENDPOINT=" + s.S3.Endpoint, "WEIR_S3_REGION=" + s.S3.Region, "WEIR_S3_BUCKET=" + s.Bucket,
		"WEIR_S3_ACCESS_KEY=" + s.S3.AccessKey, "WEIR_S3_SECRET_KEY=" + s.S3.SecretKey, "WEIR_TOKEN=" + s.token,
	}
}

// weir starts a weir command that lives as long as the site.
func (s *Site) weir(ctx context.Context, command localstack.Command) (*localstack.Process, error) {
	command.Path = s.rig.options.Weir
	command.Env = s.variables()
	process, err := s.rig.Run(ctx, command)
	if err == nil {
		s.closers = append(s.closers, process.Kill)
	}
	return process, err
}

func (r *Rig) withPostgres(ctx context.Context, use func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, r.Stack.PostgresURL)
	if err != nil {
		return err
	}
	return errors.Join(use(conn), conn.Close(ctx))
}

func (r *Rig) execSQL(ctx context.Context, statement string) error {
	return r.withPostgres(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statement)
		return err
	})
}
