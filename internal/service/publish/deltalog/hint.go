package deltalog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/service/publish"
)

// A replica that stalls and then dies can leave an old _last_checkpoint behind, and Trino fails once that checkpoint is
// trimmed. So the hint is checked before a trim, and after it at intervals that double, for about two days.
const (
	firstHintPause = 2 * time.Second
	lastHintPause  = 24 * time.Hour
	maxHintBytes   = 1 << 20
)

// hintCheck is when _last_checkpoint was last checked, and how long until the next time.
type hintCheck struct {
	At           time.Time `json:"at"`
	PauseSeconds int64     `json:"pauseSeconds"`
}

func (c hintCheck) pause() time.Duration { return time.Duration(c.PauseSeconds) * time.Second }

// hintCheckAt is when the next check is due. A log that an older release has trimmed has had none.
func (s *state) hintCheckAt() time.Time {
	if s.Floor == 0 || s.HintCheck.pause() > lastHintPause {
		return publish.Never
	}
	return s.HintCheck.At.Add(s.HintCheck.pause())
}

func (l *deltaLog) hintCheckedNow(pause time.Duration) {
	l.HintCheck = hintCheck{At: l.pass.Now(), PauseSeconds: int64(max(pause, firstHintPause).Seconds())}
}

func (l *deltaLog) recheckHint(ctx context.Context) error {
	if err := l.repairHint(ctx); err != nil {
		return err
	}
	l.hintCheckedNow(2 * l.HintCheck.pause())
	return l.pass.Save(ctx)
}

// repairHint writes only if it must, since its own PUT could be late too.
func (l *deltaLog) repairHint(ctx context.Context) error {
	stored, err := l.Objects.Get(ctx, l.folder().Join(delta.HintName), maxHintBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) || bytes.Equal(stored, l.Checkpoint.hint()) {
		return err
	}
	return l.putHint(ctx, l.Checkpoint)
}

func (l *deltaLog) putHint(ctx context.Context, to checkpoint) error {
	_, err := l.pass.Put(ctx, delta.Folder+delta.HintName, func(w io.Writer) error {
		_, err := w.Write(to.hint())
		return err
	})
	return err
}
