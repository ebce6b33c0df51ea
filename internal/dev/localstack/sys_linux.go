package localstack

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

func signalWhenOrphaned(attr *syscall.SysProcAttr, sig syscall.Signal) { attr.Pdeathsig = sig }

// inheritedPath is a name by which a child reaches f, its descriptor fd,
// without passing through the folders above f.
func inheritedPath(_ *os.File, fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// liveProcesses maps every process but zombies to its parent.
func liveProcesses() (map[int]int, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	parents := make(map[int]int)
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + e.Name() + "/stat")
		if err != nil {
			continue // it has exited
		}
		// The form is "pid (name) state parent ...", and a name may hold anything.
		var state string
		var parent int
		_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
		if err == nil && state != "Z" {
			parents[pid] = parent
		}
	}
	return parents, nil
}
