package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/lightclient"
	"github.com/weir/weir/internal/test/weirtest"
)

const catalogTable = "lake.catalog"

// catalogStorm is writers, a reader and a tagger that go through the Iceberg catalog. Each file has one row.
type catalogStorm struct {
	env     *weirtest.Env
	weir    *weirtest.Client
	light   lightclient.Client
	lastRow atomic.Int64
	crew

	mu       sync.Mutex
	landed   []int64
	work     counts
	breaches []string
}

func startCatalogClients(env *weirtest.Env, c *weirtest.Client, seed uint64) *catalogStorm {
	// strict makes racing writers lose. Nothing is cleaned up, so that the reader cannot be too slow.
	c.Create(catalogTable, `{"verifyFiles": false, "schema": [{"name": "id", "type": "long"}],
		"compaction": {"ratio": 1, "minFiles": 4, "leaseSeconds": 2, "maxAttempts": 100}}`)
	s := &catalogStorm{env: env, weir: c, light: lightclient.Client{Objects: env.Stores.Objects, Table: env.Table(catalogTable)}, work: counts{}}
	for i, step := range []func(context.Context, *rand.Rand){s.write, s.write, s.read, s.tag} {
		dice := rand.New(rand.NewPCG(seed, uint64(200+i)))
		s.start(env.T, dice, 500*time.Millisecond, func(ctx context.Context) { step(ctx, dice) })
	}
	return s
}

func (s *catalogStorm) ask(ctx context.Context, method, body string) weirtest.Reply {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return s.weir.DoContext(ctx, method+" "+lightclient.Route(catalogTable), body)
}

func (s *catalogStorm) note(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// prepare returns "" if a store is down.
func (s *catalogStorm) prepare(ctx context.Context, id int64) string {
	reply := s.ask(ctx, http.MethodGet, "")
	loaded, err := lightclient.Parse(reply.Body)
	if err != nil || reply.Status != http.StatusOK {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	t := s.light.Table
	var data bytes.Buffer
	splitter := rows.NewSplitter(t)
	err = rows.Decode(strings.NewReader(fmt.Sprintf(`{"id": %d}`, id)), t.Schema, rows.Options{Format: rows.JSON, MaxBytes: 100}, splitter.Add)
	weirtest.Must(s.env.T, err)
	_, err = write.Rows(&data, t.Schema, t.Compaction.Codec, [][]byte{splitter.Groups()[0].Parts[0].Data})
	weirtest.Must(s.env.T, err)
	file := datafile.File{Path: fmt.Sprint("data/", id), Size: int64(data.Len()), Rows: 1}
	body, err := s.light.Append(ctx, loaded.Current(), nil, file)
	if err != nil || s.light.Objects.Put(ctx, t.Location.Join(file.Path), data.Bytes()) != nil {
		return ""
	}
	return body
}

// write sends a commit until it has an answer, and sometimes once more.
func (s *catalogStorm) write(ctx context.Context, dice *rand.Rand) {
	id := s.lastRow.Add(1)
	body := s.prepare(ctx, id)
	if body == "" {
		return
	}
	var answers []int
	for wanted := 1 + dice.IntN(2); len(answers) < wanted && loop.Sleep(ctx, resendPause); {
		status := s.ask(ctx, http.MethodPost, body).Status
		if status == http.StatusOK || status == http.StatusConflict || status == http.StatusBadRequest {
			answers = append(answers, status)
		}
	}
	s.note(func() {
		switch {
		case slices.Equal(slices.Compact(answers), []int{http.StatusOK}):
			s.landed = append(s.landed, id)
			s.work["catalog commits"]++
		case slices.Contains(answers, http.StatusOK):
			s.breaches = append(s.breaches, fmt.Sprint("the commit of row ", id, " got two answers"))
		default:
			s.work["catalog commits that lost"]++
		}
	})
}

func (s *catalogStorm) read(ctx context.Context, dice *rand.Rand) {
	loaded, err := lightclient.Parse(s.ask(ctx, http.MethodGet, "").Body)
	snapshots := loaded.Metadata.Snapshots
	if err != nil || len(snapshots) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	paths, err := s.light.Paths(ctx, snapshots[dice.IntN(len(snapshots))])
	for i := 0; err == nil && i < len(paths); i++ {
		_, err = s.light.Objects.Stat(ctx, s.light.Table.Location.Join(paths[i]))
	}
	s.note(func() {
		if errors.Is(err, fs.ErrNotExist) {
			s.breaches = append(s.breaches, fmt.Sprint("a snapshot names ", err))
		} else if err == nil {
			s.work["snapshots read"]++
		}
	})
}

// tag puts one on some snapshot for a moment. Once that is answered, the next load must show it there.
func (s *catalogStorm) tag(ctx context.Context, dice *rand.Rand) {
	loaded, err := lightclient.Parse(s.ask(ctx, http.MethodGet, "").Body)
	if err != nil || len(loaded.Metadata.Snapshots) == 0 {
		return
	}
	// A request that was cut off may still arrive, so each has a name of its own.
	id, name := loaded.Metadata.Snapshots[dice.IntN(len(loaded.Metadata.Snapshots))].ID, fmt.Sprint("tag", dice.Int64())
	const update = `{"updates": [{"action": "%s-snapshot-ref", "type": "tag", "ref-name": %q, "snapshot-id": %d}]}`
	if s.ask(ctx, http.MethodPost, fmt.Sprintf(update, "set", name, id)).Status != http.StatusOK {
		return
	}
	reply := s.ask(ctx, http.MethodGet, "")
	s.note(func() {
		s.work["tags"]++
		if reply.Status == http.StatusOK && !bytes.Contains(reply.Body, fmt.Appendf(nil, `%q:{"snapshot-id":%d,`, name, id)) {
			s.breaches = append(s.breaches, "a load lacks the tag "+name)
		}
	})
	s.ask(ctx, http.MethodPost, fmt.Sprintf(update, "remove", name, id))
}

func (s *catalogStorm) audit(c *weirtest.Client) counts {
	t := s.env.T
	t.Helper()
	awaitIdle(t, c, catalogTable)
	weirtest.Equal(t, "the catalog's broken promises", s.breaches, nil)
	slices.Sort(s.landed)
	weirtest.Equal(t, "the rows of the catalog's commits", c.IDs(catalogTable), s.landed)
	loaded, err := lightclient.Parse(c.Do("GET "+lightclient.Route(catalogTable), "").Want(http.StatusOK).Body)
	weirtest.Must(t, err)
	paths, err := s.light.Paths(t.Context(), loaded.Current())
	weirtest.Must(t, err)
	weirtest.Equal(t, "the newest snapshot has the live files", sameSet(paths, weirtest.Paths(c.List(catalogTable))), true)
	return s.work
}
