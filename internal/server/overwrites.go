package server

import (
	"context"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/support/loop"
)

// warnOfOverwrites tests the object store as soon as it answers, and warns if an upload URL could replace a file.
func (s Stores) warnOfOverwrites(ctx context.Context, log *slog.Logger) {
	const timeout, pause = 10 * time.Second, 2 * time.Second
	for {
		limited, cancel := context.WithTimeout(ctx, timeout)
		refuses, err := s.Objects.RefusesOverwrites(limited, s.Own(objectkey.Probe))
		cancel()
		switch {
		case fault.Is(err, fault.Unavailable):
			if loop.Sleep(ctx, pause) {
				continue
			}
		case err != nil:
			log.Warn("cannot tell whether the object store honours If-None-Match", "error", err)
		case !refuses:
			log.Warn("the object store does not honour If-None-Match, so an upload URL or weir put can overwrite a committed file")
		}
		return
	}
}
