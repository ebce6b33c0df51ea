package e2e

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/service/repair"
	"github.com/weir/weir/internal/test/weirtest"
)

// keyedRow is what the model knows of a key. A deleted one keeps only its sequence.
type keyedRow struct {
	deleted         bool
	seq, part, note int
	extra           map[string]int
}

// keyedModel holds a keyed table to a plain map.
type keyedModel struct {
	t         *testing.T
	dice      *rand.Rand
	weir      *weirtest.Client
	sequenced bool
	rows      map[int]keyedRow
	// past has the rows of the versions that can be restored.
	past map[int64]map[int]keyedRow
	sent []string
	// note is the present name of that column, and extras are those that have been added.
	note   string
	extras []string
	steps  int
}

func TestKeyedTablesAgreeWithAMap(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			sequenceBy := []string{"", "seq"}[seed%2]
			env, weir := start(t, fmt.Sprintf(`{"schema": [{"name": "id", "type": "long"}, {"name": "seq", "type": "long"}, {"name": "part", "type": "integer"},
				{"name": "note", "type": "integer"}], "key": ["id"], "sequenceBy": %q, "partitionBy": ["part"], "sortBy": %s, "delta": {"features": "auto"},
				"compaction": {"minFiles": 3, "ratio": 1}, "ingest": {"windowMs": 20}}`, sequenceBy, []string{"[]", `["note"]`}[seed/2%2]))
			stop := weir.Compactor()
			m := &keyedModel{t: t, dice: rand.New(rand.NewPCG(seed, 0)), weir: weir.Client, sequenced: sequenceBy != "", note: "note",
				rows: map[int]keyedRow{}, past: map[int64]map[int]keyedRow{}}
			steps := []func(){m.send, m.send, m.send, m.send, m.send, m.send, m.putFiles, m.resend, m.check, m.check, m.restore, m.revertLast, m.alter}
			for m.steps = 0; m.steps < 120 && !t.Failed(); m.steps++ {
				steps[m.dice.IntN(len(steps))]()
			}
			m.check()
			stop()
			weir.AwaitPublished("t")
			equal(t, "the last error", weir.Table("t").LastError, "")
			equal(t, "parked jobs", weir.Table("t").ParkedJobs, 0)
			equal(t, "any job has finished", len(weir.Jobs("t", "finished")) > 0, true)
			wantSound(env, "t")
		})
	}
}

// change applies a random one of some ops to the map, and returns it as JSON.
func (m *keyedModel) change(ops ...string) string {
	id, op := m.dice.IntN(40), ops[m.dice.IntN(len(ops))]
	old, known := m.rows[id]
	next := keyedRow{seq: m.steps - m.dice.IntN(12), deleted: op == "delete", extra: map[string]int{}}
	if op == "patch" && !old.deleted {
		next.part, next.note = old.part, old.note
		maps.Copy(next.extra, old.extra)
	}
	fields := []string{fmt.Sprintf(`"id": %d, "seq": %d, "_op": %q`, id, next.seq, op)}
	give := func(name string, value int) int {
		if op == "delete" || op == "patch" && m.dice.IntN(2) == 0 {
			return value
		}
		value = m.dice.IntN(4)
		fields = append(fields, fmt.Sprintf("%q: %s", name, []string{"null", "1", "2", "3"}[value]))
		return value
	}
	next.part, next.note = give("part", next.part), give(m.note, next.note)
	for _, name := range m.extras {
		next.extra[name] = give(name, next.extra[name])
	}
	if !m.sequenced || !known || next.seq >= old.seq {
		m.rows[id] = next
	}
	return "{" + strings.Join(fields, ", ") + "}\n"
}

func (m *keyedModel) body(ops ...string) (body string) {
	for range 1 + m.dice.IntN(12) {
		body += m.change(ops...)
	}
	return body
}

func (m *keyedModel) send() {
	m.sent = append(m.sent, m.body("upsert", "upsert", "delete", "patch"))
	route := []string{"rows", "events"}[len(m.sent)%2]
	m.weir.Do(fmt.Sprintf("POST /tables/t/%s?id=r%d", route, len(m.sent)), m.sent[len(m.sent)-1]).Want(200)
}

// resend repeats the last request, whose columns may be gone and whose rows may have been undone. It must change nothing.
func (m *keyedModel) resend() {
	if len(m.sent)%2 == 0 && len(m.sent) > 0 {
		m.weir.Do(fmt.Sprintf("POST /tables/t/rows?id=r%d", len(m.sent)), m.sent[len(m.sent)-1])
	}
}

func (m *keyedModel) putFiles() {
	var files []api.File
	for range 2 {
		files = append(files, weirtest.As[api.FileList](m.weir.Do("POST /tables/t/row-files", m.body("upsert")).Want(200)).Files...)
	}
	m.weir.Commit("t", api.Commit{Add: files})
}

func (m *keyedModel) check() {
	m.t.Helper()
	var want []string
	for id, row := range m.rows {
		text := fmt.Sprintf(`{"id":%d,"seq":%d`, id, row.seq)
		values := map[string]int{"part": row.part, m.note: row.note}
		maps.Copy(values, row.extra)
		for _, name := range append([]string{"part", m.note}, m.extras...) {
			if values[name] != 0 {
				text += fmt.Sprintf(",%q:%d", name, values[name])
			}
		}
		if !row.deleted {
			want = append(want, text+"}")
		}
	}
	slices.Sort(want)
	equal(m.t, fmt.Sprint("the rows after step ", m.steps), m.weir.Rows("t"), want)
	status := m.weir.Table("t")
	equal(m.t, "their count", status.Rows, int64(len(want)))
	m.past[status.Version] = maps.Clone(m.rows)
}

func (m *keyedModel) restore() {
	m.check()
	versions := slices.Sorted(maps.Keys(m.past))
	version := versions[m.dice.IntN(len(versions))]
	m.weir.Do("POST /tables/t/restore", fmt.Sprintf(`{"version": %d}`, version)).Want(200)
	m.rows = maps.Clone(m.past[version])
	m.check()
}

func (m *keyedModel) revertLast() {
	m.check()
	before, from := maps.Clone(m.rows), m.weir.Table("t").Version+1
	m.send()
	m.check()
	m.send()
	m.weir.Do("POST /tables/t/revert", fmt.Sprintf(`{"fromVersion": %d, "toVersion": %d}`, from, slices.Max(slices.Collect(maps.Keys(m.past))))).
		WantProblem(409, "cannot_revert", fmt.Sprintf(`"r%d"`, len(m.sent)))
	m.weir.Do("POST /tables/t/revert", fmt.Sprintf(`{"fromVersion": %d}`, from)).Want(200)
	m.rows = before
	m.check()
}

func (m *keyedModel) alter() {
	name := fmt.Sprint("c", m.steps)
	change := fmt.Sprintf(`{"add": {"name": %q, "type": "long"}}`, name)
	switch m.dice.IntN(4) {
	case 0:
		change, m.note = fmt.Sprintf(`{"rename": %q, "to": %q}`, m.note, name), name
	case 1:
		change = fmt.Sprintf(`{"partitionBy": [%q]}`, []string{"part", "bucket(2, id)"}[m.dice.IntN(2)])
	case 2:
		if len(m.extras) == 0 {
			return
		}
		change, m.extras = fmt.Sprintf(`{"drop": %q}`, m.extras[0]), m.extras[1:]
	default:
		m.extras = append(m.extras, name)
	}
	m.weir.Do("POST /tables/t/alter", `{"changes": [`+change+`]}`).Want(200)
}

func wantSound(env *weirtest.Env, name string) {
	env.T.Helper()
	report, err := repair.Verify(env.T.Context(), env.Stores.ForRepair(), name, repair.Options{Terminal: io.Discard})
	weirtest.Must(env.T, err)
	weirtest.Equal(env.T, "what verify finds", report.Faults, nil)
}
