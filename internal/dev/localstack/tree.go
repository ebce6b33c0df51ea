package localstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
)

// tree is a process and its descendants. A process group would not do:
// every Postgres backend starts a session of its own.
type tree struct{ root *os.Process }

func (t tree) signal(sig syscall.Signal) error {
	if sig == syscall.SIGSTOP || sig == syscall.SIGCONT {
		_, err := t.signalAll(sig)
		return err
	}
	err := t.root.Signal(sig)
	if !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// signalAll signals the tree from the top down and returns the descendants.
func (t tree) signalAll(sig syscall.Signal) ([]int, error) {
	err := t.root.Signal(sig)
	if errors.Is(err, os.ErrProcessDone) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// Look again until nothing is new: a process may fork just before its signal.
	pids := []int{t.root.Pid}
	for known := 0; known < len(pids); {
		known = len(pids)
		parents, err := liveProcesses()
		if err != nil {
			return pids[1:], err
		}
		for pid, parent := range parents {
			if slices.Contains(pids, parent) && !slices.Contains(pids, pid) {
				_ = syscall.Kill(pid, sig) // it may have just exited
				pids = append(pids, pid)
			}
		}
	}
	return pids[1:], nil
}

// kill freezes the tree first, so that no member forks, tidies up, or is lost
// to another parent on the way.
func (t tree) kill() error {
	descendants, freezeErr := t.signalAll(syscall.SIGSTOP)
	for _, pid := range descendants {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	if err := errors.Join(freezeErr, t.signal(syscall.SIGKILL)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	return poll(ctx, func() error { return allGone(descendants) })
}

func allGone(pids []int) error {
	live, err := liveProcesses()
	for _, pid := range pids {
		_, ok := live[pid]
		if ok {
			return fmt.Errorf("process %d is still alive", pid)
		}
	}
	return err
}
