package publish_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/service/publish"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

// marker is the least format that the frame can carry: each step puts one object that is named after its version.
type marker struct{}

func (marker) Name() string { return "marker" }

func (marker) Covers(*table.Table) bool { return true }

func (marker) Open(pass *publish.Pass, stored []byte) (publish.Publication, error) {
	m := &markers{pass: pass}
	if stored == nil {
		return m, nil
	}
	return m, json.Unmarshal(stored, m)
}

type markers struct {
	pass               *publish.Pass
	Published, Pending int64
}

func (m *markers) State() ([]byte, error) { return json.Marshal(m) }

func (m *markers) Behind() bool { return m.Published < m.pass.Table.Version }

func (m *markers) Maintain(context.Context) error { return nil }

func (m *markers) Repair(context.Context) error { return nil }

func (m *markers) DueAt() time.Time {
	if m.Behind() {
		return time.Time{}
	}
	return publish.Never
}

func (m *markers) NextStep(context.Context) (publish.Step, error) {
	resumed := m.Pending > m.Published
	if !resumed {
		m.Pending = m.pass.Table.Version
	}
	return publish.Step{WrittenThrough: m.Pending, Resumed: resumed, Write: func(ctx context.Context) error {
		_, err := m.pass.Put(ctx, fmt.Sprint("_markers/", m.Pending), func(io.Writer) error { return nil })
		m.Published = m.Pending
		return err
	}}, nil
}

func newPublisher(env *weirtest.Env, hook loop.Hook) *publish.Publisher {
	services := env.Services(hook)
	weirtest.Must(env.T, services.Start(env.T.Context()))
	return services.NewPublisher(marker{})
}

func markersOf(env *weirtest.Env) (names []string) {
	for _, key := range env.Keys(env.Table("t").Location.Join("_markers/")) {
		names = append(names, key[strings.LastIndexByte(key, '/')+1:])
	}
	return names
}

func TestATickIsRecordedBeforeItIsWritten(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	weir := env.Start()
	weir.Create("t", `{}`)
	weir.Add("t", "a", 1)
	errStopped := errors.New("stopped")
	_, err := newPublisher(env, func(change string) error {
		if change == publish.Recorded {
			return errStopped
		}
		return nil
	}).Publish(t.Context(), env.Table("t").ID)
	weirtest.Equal(t, "the pass stopped", errors.Is(err, errStopped), true)
	weirtest.Equal(t, "objects", markersOf(env), nil)

	weir.Add("t", "b", 1)
	env.Exec(`UPDATE publications SET held_until = now()`)
	again, err := newPublisher(env, nil).Publish(t.Context(), env.Table("t").ID)
	weirtest.Must(t, err)
	weirtest.Equal(t, "objects of the resumed tick", markersOf(env), []string{"1"})
	weirtest.Equal(t, "the cursor", env.Table("t").Cursors["marker"], 1)
	weirtest.Equal(t, "more is due", again, true)
}

func TestCleanUpWaitsForEveryCursor(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	weir := env.Start()
	weir.Create("t", `{"verifyFiles": false, "schema": [{"name": "a", "type": "long"}], "retention": {"removedFileSeconds": 1, "logSeconds": 1}}`)
	id := env.Table("t").ID
	publisher := newPublisher(env, nil)
	weir.Add("t", "a", 1)
	_, err := publisher.Publish(t.Context(), id)
	weirtest.Must(t, err)
	weir.Add("t", "b", 1)
	cleanedThrough := func(version int64) func() bool {
		return func() bool {
			now := env.Table("t")
			return now.Cursors["delta"] == 2 && now.TrimmedVersion == version && now.OldestVersion == version
		}
	}
	weirtest.Eventually(t, "clean-up has come up to the slower cursor", cleanedThrough(1))
	weirtest.Equal(t, "the horizon", retention.Horizon(env.Table("t")), 1)

	_, err = publisher.Publish(t.Context(), id)
	weirtest.Must(t, err)
	weirtest.Equal(t, "objects", markersOf(env), []string{"1", "2"})
	weirtest.Eventually(t, "clean-up has followed", cleanedThrough(2))
}
