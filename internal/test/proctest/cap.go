package proctest

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// MemoryCapBytes is what a replica, and a compactor's job, must stay under.
const MemoryCapBytes = 512_000_000

// CapMemory fails the test if the process's resident memory ever passes MemoryCapBytes, and then kills the process as
// a container would, so that it cannot take the machine's. It skips the test except on Linux.
func (p *Process) CapMemory() {
	p.t.Helper()
	peakBytes := p.PeakBytes()
	watch := func() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())) // an ended process has none
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes int64
		_, _ = fmt.Sscan(line, &kibibytes)
		peakBytes = max(peakBytes, kibibytes<<10)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for watch(); peakBytes <= MemoryCapBytes; watch() {
			if p.t.Context().Err() != nil {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
		p.t.Errorf("the process passed the cap of %d MB, and is killed", MemoryCapBytes/1_000_000)
		if err := p.Kill(); err != nil {
			p.t.Error(err)
		}
	}()
	p.t.Cleanup(func() {
		<-done
		p.t.Logf("the process peaked at %d MB", peakBytes/1e6)
	})
}
