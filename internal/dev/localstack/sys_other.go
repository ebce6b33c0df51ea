//go:build !linux

package localstack

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// signalWhenOrphaned does nothing here: only Linux offers it.
func signalWhenOrphaned(*syscall.SysProcAttr, syscall.Signal) {}

// inheritedPath is the file's own name: only Linux has paths through descriptors.
func inheritedPath(f *os.File, _ int) string { return f.Name() }

// liveProcesses maps every process but zombies to its parent.
func liveProcesses() (map[int]int, error) {
	out, err := exec.Command("ps", "-ax", "-o", "pid=", "-o", "ppid=", "-o", "state=").Output()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	parents := make(map[int]int)
	for line := range strings.Lines(string(out)) {
		var pid, parent int
		var state string
		_, err := fmt.Sscan(line, &pid, &parent, &state)
		if err == nil && !strings.HasPrefix(state, "Z") {
			parents[pid] = parent
		}
	}
	return parents, nil
}
