// Package progress draws progress bars for commands. It is not offered to other programs.
package progress

import (
	"io"
	"os"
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
	if file, ok := out.(*os.File); !ok || total == 0 || !term.IsTerminal(int(file.Fd())) {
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
