package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

// rowSet is some rows, by their numbers.
type rowSet map[int]bool

// modelCommit is a user's commit as the model sees it: rows that came, rows that went, or a partition that was emptied.
type modelCommit struct {
	version        int64
	id             string
	added, removed rowSet
	emptied        string
}

// undoModel is a table as a plain list of rows. Files have no objects: holds says which rows each stands for.
type undoModel struct {
	t       *testing.T
	weir    *weirtest.Client
	dice    *rand.Rand
	holds   map[string]rowSet
	rows    rowSet
	at      map[int64]rowSet
	commits []modelCommit
	serial  int
	seen    map[string]int
}

func partitionOf(row int) string { return fmt.Sprint(row % 2) }

func (m *undoModel) rowsOf(files []api.File) rowSet {
	m.t.Helper()
	rows := rowSet{}
	for _, file := range files {
		for row := range m.holds[file.Path] {
			equal(m.t, fmt.Sprint("row ", row, " is doubled"), rows[row], false)
			rows[row] = true
		}
	}
	return rows
}

func (m *undoModel) become(c modelCommit, rows rowSet) {
	c.added, c.removed = maps.Clone(rows), maps.Clone(m.rows)
	maps.DeleteFunc(c.added, func(row int, _ bool) bool { return m.rows[row] })
	maps.DeleteFunc(c.removed, func(row int, _ bool) bool { return rows[row] })
	m.commits = append(m.commits, c)
	m.rows = rows
}

func (m *undoModel) nextID() string {
	m.serial++
	return fmt.Sprint("w", m.dice.IntN(3), "-", m.serial)
}

func (m *undoModel) change(remove []api.File, empty string, add bool) {
	commit, rows := api.Commit{ID: m.nextID(), Remove: weirtest.Paths(remove)}, maps.Clone(m.rows)
	gone := m.rowsOf(remove)
	maps.DeleteFunc(rows, func(row int, _ bool) bool { return gone[row] || partitionOf(row) == empty })
	if empty != "" {
		commit.RemovePartitions = []api.Partition{{"k": &empty}}
	}
	if add {
		path := fmt.Sprintf("k=%s/%d", partitionOf(m.serial), m.serial)
		commit.Add = []api.File{{Path: path, Size: 10, Rows: 1}}
		m.holds[path] = rowSet{m.serial: true}
		rows[m.serial] = true
	}
	m.become(modelCommit{version: m.weir.Commit("t", commit).Version, id: commit.ID, emptied: empty}, rows)
}

// compact sometimes splits a job's rows over two outputs.
func (m *undoModel) compact() {
	m.weir.Do("POST /tables/t/compactions", "").Want(202)
	for _, job := range m.weir.Poll("wait=0&max=9") {
		rows, outputs := slices.Sorted(maps.Keys(m.rowsOf(job.Inputs))), []api.File{}
		for i, some := range slices.Collect(slices.Chunk(rows, (len(rows)+m.dice.IntN(2)*len(rows)+1)/2)) {
			path := fmt.Sprint(job.OutputPrefix, i)
			m.holds[path] = rowSet{}
			for _, row := range some {
				m.holds[path][row] = true
			}
			outputs = append(outputs, api.File{Path: path, Size: 10, Rows: int64(len(some))})
		}
		m.weir.Do("POST /jobs/"+job.ID+"/complete", weirtest.JSON(api.Completion{Token: job.Token, Outputs: outputs})).Want(200)
		m.at[m.weir.Table("t").Version] = m.rows
	}
}

func (m *undoModel) undo(route, members string, want rowSet) {
	id := m.nextID()
	body := fmt.Sprintf(`{"id": %q, %s`, id, members)
	dry, reply := m.weir.Do("POST /tables/t/"+route, body+`, "dryRun": true}`), m.weir.Do("POST /tables/t/"+route, body+"}")
	m.seen[fmt.Sprint(route, " ", reply.Status)]++
	equal(m.t, "a resend", string(m.weir.Do("POST /tables/t/"+route, body+"}").Body), string(reply.Body))
	if reply.Status == 409 || reply.Status == 410 {
		return
	}
	done := receipt(reply.Want(200))
	equal(m.t, "the dry run", [2]int64{*receipt(dry).Added, *receipt(dry).Removed}, [2]int64{*done.Added, *done.Removed})
	m.become(modelCommit{version: done.Version, id: id}, want)
}

// without gives the rows if the chosen commits had not been.
func (m *undoModel) without(from, to int64, prefix string) rowSet {
	rows, spoiled := maps.Clone(m.rows), rowSet{}
	back := rowSet{}
	for _, c := range m.commits {
		if c.version < from || c.version > to || !strings.HasPrefix(c.id, prefix) {
			maps.DeleteFunc(back, func(row int, _ bool) bool { return partitionOf(row) == c.emptied })
			continue
		}
		maps.Copy(spoiled, c.added)
		maps.Copy(back, c.removed)
	}
	maps.Copy(rows, back)
	maps.DeleteFunc(rows, func(row int, _ bool) bool { return spoiled[row] })
	return rows
}

func (m *undoModel) step() {
	files, version := m.weir.List("t"), m.weir.Table("t").Version
	recent := max(1, version-m.dice.Int64N(10))
	switch roll := m.dice.IntN(20); {
	case roll < 9 || len(files) == 0:
		m.change(nil, "", true)
	case roll < 13:
		m.compact()
	case roll < 14:
		m.change([]api.File{files[m.dice.IntN(len(files))]}, "", m.dice.IntN(2) == 0)
	case roll < 15:
		m.change(nil, partitionOf(m.dice.IntN(2)), m.dice.IntN(2) == 0)
	case roll < 16:
		m.undo("restore", fmt.Sprint(`"version": `, recent), m.at[recent])
	default:
		to, prefix := recent+m.dice.Int64N(version-recent+1), []string{"", "w0", "w1"}[m.dice.IntN(3)]
		m.undo("revert", fmt.Sprintf(`"fromVersion": %d, "toVersion": %d, "idPrefix": %q`, recent, to, prefix), m.without(recent, to, prefix))
	}
	m.at[m.weir.Table("t").Version] = m.rows
	equal(m.t, "rows", m.rowsOf(m.weir.List("t")), m.rows)
	past := m.weir.Do(fmt.Sprint("GET /tables/t/files?version=", recent), "")
	if past.Status != 410 {
		equal(m.t, fmt.Sprint("rows of version ", recent), m.rowsOf(weirtest.As[api.FilePage](past.Want(200)).Files), m.at[recent])
	}
}

// raceWithCleanUp gives the files objects, and goes on until several undos have applied while clean-up was deleting. Each
// must be refused, or be left whole.
func (m *undoModel) raceWithCleanUp(env *weirtest.Env) {
	const racingUndos, racingSteps = 5, 60
	location, stored := env.Table("t").Location, map[string]bool{}
	storeNew := func() {
		for path := range m.holds {
			if !stored[path] {
				stored[path] = true
				env.Put(location.Join(path), make([]byte, 10))
			}
		}
	}
	stepAndStore := func() {
		m.step()
		storeNew()
	}
	stepUntil := func(what string, done func() bool) {
		weirtest.Eventually(m.t, what, func() bool {
			stepAndStore()
			return done()
		})
	}
	applied := func() int { return m.seen["revert 200"] + m.seen["restore 200"] }

	storeNew()
	m.weir.Patch("t", `{"retention": {"removedFileSeconds": 1}}`)
	versionBefore := env.Table("t").Version
	stepUntil("clean-up has reached the race's versions", func() bool { return env.Table("t").OldestVersion > versionBefore })
	goal := applied() + racingUndos
	for range racingSteps {
		stepAndStore()
	}
	stepUntil("undos apply beside clean-up", func() bool { return applied() >= goal })
}

func TestUndosAgreeWithAListOfRows(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			env, weir := start(t, `{"partitionBy": ["k"], "compaction": {"enabled": false}}`)
			m := &undoModel{
				t: t, weir: weir.Client, dice: rand.New(rand.NewPCG(seed, 0)),
				holds: map[string]rowSet{}, rows: rowSet{}, at: map[int64]rowSet{}, seen: map[string]int{},
			}
			for range 120 {
				m.step()
			}
			equal(t, "some undos applied", m.seen["revert 200"] > 0 && m.seen["restore 200"] > 0, true)

			m.raceWithCleanUp(env)
			t.Log(m.seen)
			awaitObjects(t, env, "t", weirtest.Paths(weir.List("t"))...)
			equal(t, "faults", verify(t, env, "t"), nil)
		})
	}
}
