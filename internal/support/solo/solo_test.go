package solo

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestNothingIsAloneBesideDowngradedWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := NewLock()
		gets := func(exclusive bool) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if !exclusive {
				return lock.Shared(ctx, func() error { return nil }) == nil
			}
			_, _, err := lock.Exclusive(ctx)
			return err == nil
		}
		downgrade, release, _ := lock.Exclusive(t.Context())
		if gets(false) {
			t.Error("work ran beside exclusive work")
		}
		downgrade()
		if !gets(false) || gets(true) {
			t.Error("after a downgrade, only shared work may run")
		}
		release()
		if !gets(true) {
			t.Error("the lock is still held")
		}
	})
}
