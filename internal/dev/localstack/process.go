package localstack

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
)

// Process is a server that can be stopped, killed and started again at one
// address. Its methods are safe for concurrent use.
type Process struct {
	name    string
	addr    string
	logFile string
	ready   Probe
	launch  func() (*run, error)

	lifecycle sync.Mutex // held through Start and Stop; taken before mu
	mu        sync.Mutex
	last      *run
}

// run is one life of a Process.
type run struct {
	pid    int
	signal func(syscall.Signal) error
	stop   func() error // asks for a clean exit
	kill   func() error

	done chan struct{}
	err  error // how it ended; set before done is closed
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Addr is the host:port that the process listens on.
func (p *Process) Addr() string { return p.addr }

// PID is the id of the latest run, or 0 for the embedded S3 server.
func (p *Process) PID() int { return p.latest().pid }

// Start runs the process again, on the same port and data, and returns when it
// is ready. It does nothing if the process is running. The context bounds
// start-up only.
func (p *Process) Start(ctx context.Context) error {
	p.lifecycle.Lock()
	defer p.lifecycle.Unlock()
	last := p.latest()
	if last != nil && !last.ended() {
		return nil
	}
	r, err := p.launch()
	if err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	p.mu.Lock()
	p.last = r
	p.mu.Unlock()

	if err := p.awaitReady(ctx, r); err != nil {
		return errors.Join(fmt.Errorf("start %s: %w%s", p.name, err, logTail(p.logFile)), p.Kill())
	}
	return nil
}

func (p *Process) awaitReady(ctx context.Context, r *run) error {
	if p.ready == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := poll(ctx, func() error {
		if r.ended() {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		return p.ready(ctx, p.addr)
	})
	switch {
	case !r.ended():
		return err
	case r.err != nil:
		return fmt.Errorf("it exited before it was ready: %w", r.err)
	default:
		return errors.New("it exited before it was ready")
	}
}

// Stop asks the process to exit and waits until it has. One that takes too
// long is killed, and that is an error. Wait gives the exit status.
func (p *Process) Stop() error {
	p.lifecycle.Lock()
	defer p.lifecycle.Unlock()
	r := p.latest()
	if r == nil || r.ended() {
		return nil
	}
	if err := r.stop(); err != nil {
		return fmt.Errorf("stop %s: %w", p.name, err)
	}
	select {
	case <-r.done:
		return nil
	case <-time.After(stopTimeout):
		return errors.Join(fmt.Errorf("%s did not stop within %s and was killed", p.name, stopTimeout), p.Kill())
	}
}

// Kill ends the process and all its descendants as kill -9 does, and returns
// when they are gone.
func (p *Process) Kill() error {
	r := p.latest()
	if r.ended() {
		return nil
	}
	if err := r.kill(); err != nil {
		return fmt.Errorf("kill %s: %w", p.name, err)
	}
	<-r.done
	return nil
}

// Signal sends sig to the process. SIGSTOP and SIGCONT go to its descendants
// too, so that they freeze and thaw the whole server.
func (p *Process) Signal(sig syscall.Signal) error {
	r := p.latest()
	if r.ended() {
		return fmt.Errorf("%s is not running", p.name)
	}
	return r.signal(sig)
}

// Wait waits for the process to exit. It returns nil for status 0, an
// *exec.ExitError for any other end, or the context's error.
func (p *Process) Wait(ctx context.Context) error {
	r := p.latest()
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Process) latest() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last
}
