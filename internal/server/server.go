// Package server wires one replica together, for the weir command, tests and benchmarks alike.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/handlers"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/support/auth"
	"github.com/weir/weir/internal/support/tracing"
)

const (
	// drainTimeout is how long requests in hand may take once the replica is stopping.
	drainTimeout = 3 * time.Second
	// idleTimeout outlasts those of common load balancers, so that they are the ones to close.
	idleTimeout = 620 * time.Second
)

// Server is one replica.
type Server struct {
	config   Config
	listener net.Listener
	tokens   *auth.Tokens
	stores   Stores
	remote   *transact.Remote
	tracer   *tracing.Tracer
	services *Services
}

// New connects to the stores and starts to listen. Run must follow, as it frees all that New takes.
func New(ctx context.Context, config Config) (s *Server, err error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	s = &Server{config: config}
	if config.TokensFile != "" {
		if s.tokens, err = auth.Load(config.TokensFile); err != nil {
			return nil, err
		}
	}
	if config.CommitURL != "" {
		if s.remote, err = transact.NewRemote(config.CommitURL, config.CommitToken); err != nil {
			return nil, err
		}
	}
	if s.stores, err = OpenStores(ctx, config.StoreConfig, config.Log); err != nil {
		return nil, err
	}
	if config.OTLPEndpoint != "" {
		if s.tracer, err = tracing.New(ctx, config.OTLPEndpoint); err != nil {
			s.stores.Close()
			return nil, fmt.Errorf("--otlp-endpoint: %w", err)
		}
	}
	warnOfPostgres(ctx, s.stores.DB, config.Log)
	warnOfRedis(ctx, s.stores.Redis, config.Log)
	s.services = NewServices(s.stores, config, s.remote, s.tracer)
	err = retryOutages(ctx, config.Log, s.services.Start)
	if err == nil {
		s.listener, err = listen(ctx, config)
	}
	if err != nil {
		s.stores.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) newFront() *web.Front {
	c := s.config
	return web.NewFront(web.Options{
		Tokens: s.tokens, AnyHost: c.InsecureNoAuth, MaxWait: c.MaxWait, MaxWaiting: c.MaxWaiting, MaxBodyBytes: c.MaxBodyBytes,
		Metrics: s.services.Metrics, Tracer: s.tracer, Log: c.Log,
	})
}

func listen(ctx context.Context, config Config) (net.Listener, error) {
	var secure *tls.Config
	if config.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(config.TLSCert, config.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return listener, nil
}

// URL is where the replica listens.
func (s *Server) URL() string {
	if s.config.TLSCert != "" {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// ReloadTokens reads the tokens file again, if there is one.
func (s *Server) ReloadTokens() error {
	if s.tokens == nil {
		return nil
	}
	return s.tokens.Reload()
}

// Run serves until ctx ends. Then it answers the waiting requests, finishes the flushes in hand and closes the stores.
func (s *Server) Run(ctx context.Context) error {
	work, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { s.services.Run(work) })
	running.Go(func() {
		s.stores.awaitBucket(work, s.config.Log)
		s.stores.warnOfOverwrites(work, s.config.Log)
	})
	front := s.newFront()
	httpServer := &http.Server{
		Handler: handlers.New(front, s.services.Services, s.services.Catalog), BaseContext: func(net.Listener) context.Context { return work },
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: idleTimeout,
		WriteTimeout: s.config.MaxWait + 5*time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	running.Go(func() { failed <- httpServer.Serve(s.listener) })
	var err error
	select {
	case <-ctx.Done():
	case err = <-failed:
	}

	front.Drain()
	draining, cancel := context.WithTimeout(work, drainTimeout)
	defer cancel()
	_ = httpServer.Shutdown(draining) // what has not ended by then is cut off below
	stopWork()
	err = errors.Join(err, httpServer.Close())
	running.Wait()
	s.tracer.Close(ctx)
	if s.remote != nil {
		s.remote.Close()
	}
	s.stores.Close()
	return err
}
