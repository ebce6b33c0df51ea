// Package progress draws progress bars for commands.
package progress

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Bar shows how far one step has come. It is safe for concurrent use, and a nil Bar shows nothing.
type Bar struct{ bar *progressbar.ProgressBar }

// Count starts a bar that counts up to total, or without an end if total is negative.
// Unless out is a terminal it returns nil, which keeps logs and pipes clean.
func Count(out io.Writer, label string, total int64) *Bar {
	return start(out, label, total)
}

// Bytes is like Count, and shows sizes and the speed.
func Bytes(out io.Writer, label string, total int64) *Bar {
	return start(out, label, total, progressbar.OptionShowBytes(true))
}

func start(out io.Writer, label string, total int64, options ...progressbar.Option) *Bar {
	file, ok := out.(*os.File)
	if !ok || total == 0 || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	return &Bar{progressbar.NewOptions64(max(total, -1), append(options,
		progressbar.OptionSetWriter(out),
		progressbar.OptionSetDescription(label),
		progressbar.OptionSetWidth(20),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // else the library starts a goroutine
		progressbar.OptionClearOnFinish(),
	)...)}
}

// Add moves the bar on, or back if n is negative.
func (b *Bar) Add(n int64) {
	if b != nil {
		_ = b.bar.Add64(n) // a bar that cannot be drawn is no reason to stop
	}
}

// Close erases the bar.
func (b *Bar) Close() {
	if b != nil {
		_ = b.bar.Finish()
	}
}

// Reader moves a Bar as it is read.
type Reader struct {
	from io.Reader
	bar  *Bar

	mu      sync.Mutex // an HTTP transport may go on reading after its call has returned
	counted int64
}

// Reader counts what is read from r.
func (b *Bar) Reader(r io.Reader) *Reader { return &Reader{from: r, bar: b} }

func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counted += int64(n)
	r.bar.Add(int64(n))
	return n, err
}

// Settle makes the reader count as n bytes for good, however much was read: 0 for a transfer that will be tried again.
func (r *Reader) Settle(n int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bar.Add(n - r.counted)
	r.bar = nil
}
