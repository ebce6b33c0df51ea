package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/weirtest"
)

// rowModel is undoModel with real rows, sent through two replicas. Its steps read nothing unless that is their purpose, so rows
// stay unwritten across them.
type rowModel struct {
	undoModel
	env      *weirtest.Env
	replicas []*weirtest.Replica
	receipts []api.Receipt
	offset   int
	// stage is what publishing the open stage would do, if there is one.
	stage *modelCommit
}

func (m *rowModel) either() *weirtest.Replica { return m.replicas[m.dice.IntN(len(m.replicas))] }

func (m *rowModel) newRows() (rows rowSet, body string) {
	rows = rowSet{}
	for range 1 + m.dice.IntN(3) {
		m.serial++
		rows[m.serial] = true
		body += row(m.serial)
	}
	return rows, body
}

// apply records a commit that has added some rows, and taken out those that gone chooses.
func (m *rowModel) apply(c modelCommit, added rowSet, gone func(row int) bool) {
	rows := maps.Clone(m.rows)
	maps.DeleteFunc(rows, func(row int, _ bool) bool { return gone != nil && gone(row) })
	maps.Copy(rows, added)
	m.become(c, rows)
	m.at[c.version] = rows
}

// rowsAt gives the rows of any version, among them those of writes and compactions.
func (m *rowModel) rowsAt(version int64) rowSet {
	for version > 0 && m.at[version] == nil {
		version--
	}
	return m.at[version]
}

// read gives the rows that files really hold.
func (m *rowModel) read(files []api.File) rowSet {
	for _, file := range files {
		if m.holds[file.Path] != nil {
			continue
		}
		m.holds[file.Path] = rowSet{}
		for _, id := range m.weir.IDsIn("t", file) {
			equal(m.t, fmt.Sprint("row ", id, " is doubled in ", file.Path), m.holds[file.Path][int(id)], false)
			m.holds[file.Path][int(id)] = true
		}
	}
	return m.rowsOf(files)
}

// send has several requests share a batch at times. Each is sent twice, and some race for an offset.
func (m *rowModel) send() {
	type request struct {
		via         *weirtest.Replica
		query, body string
		rows        rowSet
		receipt     api.Receipt
	}
	requests := make([]request, 1+m.dice.IntN(4))
	for i := range requests {
		r := &requests[i]
		r.via, r.query = m.either(), "id="+m.nextID()
		r.rows, r.body = m.newRows()
		if m.dice.IntN(3) == 0 {
			r.query += fmt.Sprintf("&source=s&from=%d&to=%d", m.offset, m.offset+1)
		}
		if m.dice.IntN(25) == 0 {
			m.serial += 2 - m.serial%2
			r.rows[m.serial], r.body = true, r.body+largeRow(m.serial)
		}
	}
	replies := together(2*len(requests), func(i int) weirtest.Reply {
		return requests[i/2].via.Do("POST /tables/t/rows?"+requests[i/2].query, requests[i/2].body)
	})
	var applied []request
	for i, r := range requests {
		if replies[2*i].Status == 409 {
			continue
		}
		r.receipt = receipt(replies[2*i].Want(200))
		applied = append(applied, r)
		if strings.Contains(r.query, "source") {
			m.offset++
		}
	}
	slices.SortFunc(applied, func(a, b request) int { return cmp.Compare(a.receipt.Version, b.receipt.Version) })
	for _, r := range applied {
		m.apply(modelCommit{version: r.receipt.Version, id: r.receipt.ID}, r.rows, nil)
		m.receipts = append(m.receipts, r.receipt)
	}
}

func (m *rowModel) newFiles() (rowSet, []api.File) {
	rows, body := m.newRows()
	return rows, weirtest.As[api.FileList](m.either().Do("POST /tables/t/row-files", body).Want(200)).Files
}

func (m *rowModel) addFiles() {
	rows, files := m.newFiles()
	done := m.either().Commit("t", api.Commit{ID: m.nextID(), Add: files})
	m.apply(modelCommit{version: done.Version, id: done.ID}, rows, nil)
}

// removePartition goes through the queue or past it.
func (m *rowModel) removePartition() {
	k, id := partitionOf(m.dice.IntN(2)), m.nextID()
	commit := api.Commit{ID: id, RemovePartitions: []api.Partition{{"k": &k}}}
	var version int64
	if m.dice.IntN(2) == 0 {
		version = m.either().Commit("t", commit).Version
	} else {
		version = transactOne(m.either().Client, commit)
	}
	m.apply(modelCommit{version: version, id: id, emptied: k}, nil, func(row int) bool { return partitionOf(row) == k })
}

// useStage opens one that replaces a partition, or publishes it. Rows that came meanwhile stay.
func (m *rowModel) useStage() {
	const stage = " /tables/t/stages/s"
	if m.stage == nil {
		m.either().Do("PUT"+stage, "").Want(201)
		equal(m.t, "the rows of a new stage", m.read(weirtest.As[api.FilePage](m.weir.Do("GET"+stage+"/files", "").Want(200)).Files), m.rows)
		k := partitionOf(m.dice.IntN(2))
		added, files := m.newFiles()
		m.stage = &modelCommit{added: added, removed: maps.Clone(m.rows)}
		maps.DeleteFunc(m.stage.removed, func(row int, _ bool) bool { return partitionOf(row) != k })
		m.weir.Do("POST"+stage+"/changes", weirtest.JSON(api.Commit{RemovePartitions: []api.Partition{{"k": &k}}, Add: files})).Want(200)
		return
	}
	staged, reply := m.stage, m.either().Do("POST"+stage+"/publish", "")
	m.stage = nil
	if reply.Status == 409 {
		m.weir.Do("DELETE"+stage, "").Want(204)
		return
	}
	done := receipt(reply.Want(200))
	m.seen["stages"]++
	m.apply(modelCommit{version: done.Version, id: done.ID}, staged.added, func(row int) bool { return staged.removed[row] })
}

// compact runs the jobs that an earlier step has asked for, so that their results come among unwritten rows.
func (m *rowModel) compact() {
	if len(m.weir.Jobs("t", "queued")) == 0 {
		m.either().Do("POST /tables/t/compactions", "").Want(202)
		return
	}
	defer m.weir.Compactor()()
	weirtest.Eventually(m.t, "the jobs have ended", func() bool { return len(m.weir.Jobs("t", "queued"))+len(m.weir.Jobs("t", "leased")) == 0 })
	m.seen["compactions"]++
}

func (m *rowModel) recent() api.Receipt {
	return m.receipts[len(m.receipts)-1-m.dice.IntN(min(8, len(m.receipts)))]
}

func (m *rowModel) undoSome() {
	from, newest := m.recent().Version, m.weir.Table("t").Version
	to, prefix := from+m.dice.Int64N(newest-from+1), []string{"", "w0", "w1"}[m.dice.IntN(3)]
	timeOf := func(version int64) string {
		return weirtest.JSON(readLog(m.weir, fmt.Sprint("limit=1&after=", version-1))[0].CommittedAt)
	}
	switch m.dice.IntN(3) {
	case 0:
		m.undo("restore", fmt.Sprint(`"version": `, to), m.rowsAt(to))
	case 1:
		m.undo("revert", fmt.Sprintf(`"fromVersion": %d, "toVersion": %d, "idPrefix": %q`, from, to, prefix), m.without(from, to, prefix))
	default:
		m.undo("revert", fmt.Sprintf(`"fromTime": %s, "toTime": %s, "idPrefix": %q`, timeOf(from), timeOf(to), prefix), m.without(from, to, prefix))
	}
	m.at[m.commits[len(m.commits)-1].version] = m.rows
	equal(m.t, "the rows after an undo", m.read(m.weir.List("t")), m.rows)
}

// wantRowsSince checks that some rows have all that were there at a version, and that nothing has taken out since.
func (m *rowModel) wantRowsSince(what string, rows rowSet, version int64) {
	m.t.Helper()
	for row := range m.rowsAt(version) {
		removed := slices.ContainsFunc(m.commits, func(c modelCommit) bool { return c.version > version && c.removed[row] })
		equal(m.t, fmt.Sprintf("%s of version %d has row %d", what, version, row), rows[row] || removed, true)
	}
}

func (m *rowModel) deltaFiles() []api.File {
	live := map[string]api.File{}
	folder := m.env.Table("t").Location.Join("_delta_log/")
	for _, key := range m.env.Keys(folder) {
		if !strings.HasSuffix(key, ".json") {
			continue
		}
		for line := range bytes.Lines(m.env.Get(objectkey.Location{Bucket: folder.Bucket, Key: key})) {
			var action struct {
				Add, Remove struct {
					Path, Stats string
					Size        int64
				}
			}
			var stats struct{ NumRecords int64 }
			weirtest.Must(m.t, json.Unmarshal(line, &action))
			delete(live, action.Remove.Path)
			if json.Unmarshal([]byte(action.Add.Stats), &stats) == nil {
				path, _ := url.PathUnescape(action.Add.Path)
				live[action.Add.Path] = api.File{Path: path, Size: action.Add.Size, Rows: stats.NumRecords}
			}
		}
	}
	return slices.Collect(maps.Values(live))
}

func (m *rowModel) readSomehow() {
	weir, total := m.either(), int64(len(m.rows))
	switch m.dice.IntN(4) {
	case 0:
		listing := weirtest.As[api.FilePage](weir.Do("GET /tables/t/files", "").Want(200))
		equal(m.t, "the listed rows", m.read(listing.Files), m.rows)
		m.send()
		equal(m.t, "the same version again", weirtest.As[api.FilePage](weir.Do(fmt.Sprint("GET /tables/t/files?version=", listing.Version), "")), listing)
	case 1:
		version := m.recent().Version
		listing := weirtest.As[api.FilePage](weir.Do(fmt.Sprint("GET /tables/t/files?version=", version), "").Want(200))
		m.wantRowsSince("the listing", m.read(listing.Files), version)
	case 2:
		for _, counts := range weirtest.As[api.PartitionPage](weir.Do("GET /tables/t/partitions", "").Want(200)).Partitions {
			total -= counts.Rows
		}
		equal(m.t, "the rows that no partition counts", total, 0)
	default:
		equal(m.t, "the rows in the catalog", newestSnapshot(weir.Client).Summary["total-records"], fmt.Sprint(total))
	}
}

func (m *rowModel) step() {
	steps := []func(){m.send, m.send, m.send, m.send, m.send, m.addFiles, m.removePartition, m.useStage, m.compact, m.compact, m.undoSome, m.undoSome, m.readSomehow, m.readSomehow}
	steps[m.dice.IntN(len(steps))]()
	now := m.either().Table("t")
	equal(m.t, "the table's rows", now.Rows, int64(len(m.rows)))
	if now.UnwrittenRows > 0 {
		m.seen["steps that left rows unwritten"]++
	}
	if m.dice.IntN(4) == 0 {
		m.wantRowsSince("Delta", m.read(m.deltaFiles()), now.PublishedVersion)
	}
}

func TestRowsAgreeWithAListOfRows(t *testing.T) {
	t.Parallel()
	for seed, windowMs := range []int{60_000, 60_000, 20} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			env := weirtest.New(t)
			m := &rowModel{env: env, replicas: []*weirtest.Replica{env.Start(weirtest.Brisk), env.Start(weirtest.Brisk)}}
			m.undoModel = undoModel{
				t: t, weir: m.replicas[0].Client, dice: rand.New(rand.NewPCG(uint64(seed), 1)),
				holds: map[string]rowSet{}, rows: rowSet{}, at: map[int64]rowSet{0: {}}, seen: map[string]int{},
			}
			m.weir.Create("t", rowTable)
			m.weir.Patch("t", fmt.Sprintf(`{"ingest": {"windowMs": %d}}`, windowMs))
			m.send()
			for range 150 {
				m.step()
			}
			kinds := []string{"revert 200", "restore 200", "stages", "compactions", "steps that left rows unwritten"}
			weirtest.Eventually(t, "it has seen all kinds of step", func() bool {
				m.step()
				return !slices.ContainsFunc(kinds, func(kind string) bool { return m.seen[kind] == 0 })
			})
			t.Log(m.seen)
			equal(t, "the rows in the end", m.read(m.weir.List("t")), m.rows)
			m.weir.AwaitPublished("t")
			equal(t, "the rows in Delta", m.read(m.deltaFiles()), m.rows)
			equal(t, "faults", verify(t, env, "t"), nil)
			awaitNoRowsObjects(t, env, m.weir)
		})
	}
}
