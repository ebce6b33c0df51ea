package localstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// Command describes a program to run as a Process. It must stay in the foreground.
type Command struct {
	Path string
	Args []string
	// Env is the whole environment. Nil inherits this program's.
	Env []string
	// Dir is the working directory.
	Dir string
	// LogFile has the program's output appended to it. Empty discards the output.
	LogFile string
	// Addr is where the program was told to listen, if anywhere; see FreeAddr.
	Addr string
	// Ready says when it has started. Nil waits until Addr, if set, accepts a connection.
	Ready Probe
	// StopSignal asks for a clean exit. The default is SIGTERM.
	StopSignal syscall.Signal
	// OrphanSignal is what Linux sends the program when this one dies. The
	// default is SIGKILL; a server with workers, such as nginx, needs a signal
	// that makes it end them too.
	OrphanSignal syscall.Signal

	user  *syscall.Credential
	files []*os.File // inherited as descriptors 3 and up
}

// Run starts the command and returns when it is ready. The context bounds
// start-up only; the caller must Stop or Kill the process.
func Run(ctx context.Context, c Command) (*Process, error) {
	p := &Process{name: filepath.Base(c.Path), addr: c.Addr, logFile: c.LogFile, ready: c.Ready, launch: c.launch}
	if p.ready == nil && c.Addr != "" {
		p.ready = accepts
	}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// runToEnd runs a command that exits by itself.
func runToEnd(ctx context.Context, c Command) error {
	p, err := Run(ctx, c)
	if err != nil {
		return err
	}
	if err := p.Wait(ctx); err != nil {
		return errors.Join(fmt.Errorf("%s: %w%s", p.name, err, logTail(c.LogFile)), p.Kill())
	}
	return nil
}

func (c Command) launch() (*run, error) {
	out, err := os.OpenFile(cmp.Or(c.LogFile, os.DevNull), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()

	cmd := exec.Command(c.Path, c.Args...)
	cmd.Env = c.Env
	cmd.Dir = c.Dir
	cmd.ExtraFiles = c.files
	cmd.Stdout = out
	cmd.Stderr = out
	// In a group of its own the child misses the terminal's Ctrl-C, so its
	// clients can finish before it is stopped.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: c.user}
	signalWhenOrphaned(cmd.SysProcAttr, cmp.Or(c.OrphanSignal, syscall.SIGKILL))

	r := &run{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The orphan signal fires when the starting thread ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			r.err = cmd.Wait()
			close(r.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}

	t := tree{root: cmd.Process}
	r.pid = cmd.Process.Pid
	r.signal = t.signal
	r.kill = t.kill
	r.stop = func() error {
		// A frozen process would never see the request.
		return errors.Join(t.signal(syscall.SIGCONT), t.signal(cmp.Or(c.StopSignal, syscall.SIGTERM)))
	}
	return r, nil
}

// logTail gives the end of a log in a form that can follow an error message.
func logTail(path string) string {
	const maxBytes = 2048
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return ""
	}
	buf := make([]byte, min(info.Size(), maxBytes))
	n, _ := f.ReadAt(buf, info.Size()-int64(len(buf)))
	return fmt.Sprintf("\n%s ends with:\n%s", path, strings.TrimSpace(string(buf[:n])))
}
