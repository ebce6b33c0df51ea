package faults

import (
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

// checker replays a table's log on a model of its own, and holds the ledger and the evidence against it.
type checker struct {
	*evidence
	ledger *ledger
	// letters are the table's, by id.
	letters map[string][]*letter

	live map[string]liveFile
	// stored has each source's offset, and applied each letter's version.
	stored  map[string]int64
	applied map[*letter]int64
	// seen has the ids of the commits and jobs that have applied.
	seen map[string]bool
	// liveAt has the live paths of each version, and removedByUser the paths that a commit has removed, not a job.
	liveAt        map[int64][]string
	removedByUser map[string]bool

	breaches []string
}

type liveFile struct {
	day  string
	size int64
	content
}

// check returns every broken promise. The writers must have finished.
func check(book *ledger, e *evidence) []string {
	c := &checker{
		evidence: e, ledger: book, letters: map[string][]*letter{},
		live: map[string]liveFile{}, stored: map[string]int64{}, applied: map[*letter]int64{}, seen: map[string]bool{},
		liveAt: map[int64][]string{}, removedByUser: map[string]bool{},
	}
	for _, l := range book.letters {
		if l.Table == e.table.Name {
			c.letters[l.ID] = append(c.letters[l.ID], l)
		}
	}
	c.replay()
	for _, id := range slices.Sorted(maps.Keys(c.letters)) {
		c.checkAnswers(c.letters[id])
	}
	c.checkListing()
	c.checkDelta()
	return c.breaches
}

func (c *checker) require(holds bool, format string, args ...any) bool {
	if !holds {
		c.breaches = append(c.breaches, fmt.Sprintf(format, args...))
	}
	return holds
}

func (c *checker) replay() {
	c.require(int64(len(c.log)) == c.table.Version, "gap: version %d has %d log entries", c.table.Version, len(c.log))
	for i, entry := range c.log {
		c.require(entry.Version == int64(i+1), "gap: entry %d of the log is version %d", i+1, entry.Version)
		c.require(len(entry.Commits) > 0, "empty: version %d applies nothing", entry.Version)
		stored := entry.Object != nil && c.keys[*entry.Object] || entry.SharedObject != nil && c.keys[entry.SharedObject.Key]
		c.require(stored, "missing: the transaction object of version %d", entry.Version)
		for _, commit := range entry.Commits {
			id := commit.ID
			if commit.Job != nil {
				id = *commit.Job
			}
			c.require(!c.seen[id], "doubled: %s applies again in version %d", id, entry.Version)
			if c.seen[id] = true; commit.Job != nil {
				c.replayMerge(commit)
			} else {
				c.replayLetter(commit, entry.Version)
			}
		}
		c.liveAt[entry.Version] = slices.Collect(maps.Keys(c.live))
	}
}

func (c *checker) replayMerge(commit api.AppliedCommit) {
	var merged content
	for _, path := range commit.Removed {
		input := c.remove(commit.ID, path)
		merged = content{merged.rows + input.rows, merged.idSum + input.idSum}
	}
	if c.require(len(commit.Added) == 1, "rows: %s has %d outputs", commit.ID, len(commit.Added)) {
		c.add(commit.ID, commit.Added[0], merged)
	}
}

func (c *checker) replayLetter(commit api.AppliedCommit, version int64) {
	i := slices.IndexFunc(c.letters[commit.ID], func(l *letter) bool {
		return slices.Equal(weirtest.Paths(l.Add), weirtest.Paths(commit.Added))
	})
	if !c.require(i >= 0, "invented: nobody sent %s as version %d has it", commit.ID, version) {
		return
	}
	l := c.letters[commit.ID][i]
	c.applied[l] = version
	c.require(l.follows == nil || c.applied[l.follows] > 0, "order: %s applies though the commit before it has not", l.ID)
	for _, move := range l.Offsets {
		stored, known := c.stored[move.Source]
		c.require(!known || stored == move.From, "offset: %s moves from %d, but its source stood at %d", l.ID, move.From, stored)
		c.stored[move.Source] = move.To
	}
	asked := slices.Clone(l.Remove)
	for _, partition := range l.RemovePartitions {
		for path, file := range c.live {
			if file.day == *partition["day"] {
				asked = append(asked, path)
			}
		}
	}
	c.require(sameSet(asked, commit.Removed), "removal: %s removes %v, not %v", l.ID, commit.Removed, asked)
	for _, path := range commit.Removed {
		c.remove(l.ID, path)
		c.removedByUser[path] = true
	}
	for _, file := range commit.Added {
		c.add(l.ID, file, c.ledger.uploads[file.Path].content)
	}
}

func (c *checker) add(id string, file api.File, holding content) {
	_, live := c.live[file.Path]
	c.require(!live, "doubled: %s adds the live %s", id, file.Path)
	c.require(file.Rows == holding.rows, "rows: %s gives %s %d rows, not %d", id, file.Path, file.Rows, holding.rows)
	c.live[file.Path] = liveFile{day: *file.Partition["day"], size: file.Size, content: holding}
}

func (c *checker) remove(id, path string) liveFile {
	file, live := c.live[path]
	c.require(live, "removal: %s removes %s, which is not live", id, path)
	delete(c.live, path)
	return file
}

// checkAnswers takes all the bodies that were sent under one id.
func (c *checker) checkAnswers(letters []*letter) {
	judged := 0
	for _, l := range letters {
		version, applied := c.applied[l]
		c.require(!applied || !l.onlyRefused(), "refused: %s applies in version %d after %v", l.ID, version, l.answers)
		var verdict answer
		for _, a := range l.answers {
			c.require(a.isVerdict() || a.isRefusal() || a.outcome == accepted || a.outcome == unknown, "answer: %s got %s", l.ID, a.outcome)
			c.require(a.outcome != "id_reused" || len(letters) > 1, "answer: %s has one body, but got id_reused", l.ID)
			if verdict.isVerdict() {
				c.require(!a.isFinal() || a == verdict, "two verdicts: %s got %v, then %v", l.ID, verdict, a)
			} else if a.isVerdict() {
				verdict = a
				judged++
			}
		}
		// Only a step of the clock can end an upload's time before its commit, and no stage may be open then.
		c.require(verdict.outcome != "file_exists" || l.stage == nil && slices.ContainsFunc(l.Add, c.ledger.isPresigned),
			"answer: %s adds only new files, but got file_exists", l.ID)
		if l.stage != nil {
			c.checkStage(l, verdict)
		}
		if verdict.outcome == committed {
			c.require(applied && version == verdict.version, "lost: %s was committed in version %d, but the log says %d", l.ID, verdict.version, version)
		} else {
			c.require(!applied, "failed: %s applies in version %d after %v", l.ID, version, l.answers)
		}
	}
	c.require(judged <= 1, "two verdicts: %d bodies under %s were judged", judged, letters[0].ID)
}

func (c *checker) checkStage(l *letter, verdict answer) {
	s := l.stage
	c.require(sameSet(s.before, c.liveAt[s.base]), "stage: %s starts with %v, but version %d has %v", l.ID, s.before, s.base, c.liveAt[s.base])
	want := slices.DeleteFunc(slices.Concat(s.before, weirtest.Paths(l.Add)), func(path string) bool { return slices.Contains(l.Remove, path) })
	c.require(sameSet(s.after, want), "stage: %s ends with %v, not %v", l.ID, s.after, want)
	if len(l.answers) > 0 && verdict.outcome != committed {
		overtaken := slices.ContainsFunc(l.Remove, func(path string) bool { return c.removedByUser[path] })
		c.require(overtaken && verdict.outcome == "file_not_found", "stage: %s got %v; a user removed one of its files: %t", l.ID, l.answers, overtaken)
	}
}

func (c *checker) checkListing() {
	listed := weirtest.Paths(c.listing)
	c.require(sameSet(listed, slices.Collect(maps.Keys(c.live))), "listing: it has %v, but the log gives %v", listed, slices.Sorted(maps.Keys(c.live)))
	var rows, size int64
	for path, file := range c.live {
		rows, size = rows+file.rows, size+file.size
		if found, readable := c.contents[path]; c.require(readable, "missing: the live %s cannot be read", path) {
			c.require(found == file.content, "rows: %s holds %+v, not %+v", path, found, file.content)
		}
	}
	t := c.table
	c.require(t.Files == int64(len(c.live)) && t.Rows == rows && t.Bytes == size,
		"counts: the table has %d files, %d rows and %d bytes, but the log gives %d, %d and %d", t.Files, t.Rows, t.Bytes, len(c.live), rows, size)
	offsets := map[string]int64{}
	for _, offset := range c.offsets {
		offsets[offset.Source] = offset.Offset
	}
	c.require(maps.Equal(offsets, c.stored), "offset: the table has %v, but the log gives %v", offsets, c.stored)
}

// checkDelta reads no checkpoint, so once the log is trimmed it knows only of the files that later versions name.
func (c *checker) checkDelta() {
	shown := map[string]bool{}
	for _, action := range slices.Concat(c.delta...) {
		if action.Add != nil {
			path, _ := url.PathUnescape(action.Add.Path)
			shown[path] = true
		} else if action.Remove != nil {
			path, _ := url.PathUnescape(action.Remove.Path)
			shown[path] = false
		}
	}
	for path, present := range shown {
		_, live := c.live[path]
		c.require(present == live, "Delta: %s is shown: %t, but live: %t", path, present, live)
	}
	for path := range c.live {
		c.require(shown[path] || c.firstDelta > 0, "Delta: the live %s is not shown", path)
	}
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// audit drains a table and fails the test on every broken promise.
func audit(env *weirtest.Env, c *weirtest.Client, book *ledger, name string) *evidence {
	env.T.Helper()
	dropStrays(env, c, book, name)
	e := drain(env, c, name)
	for _, breach := range check(book, e) {
		env.T.Errorf("%s: %s", name, breach)
	}
	return e
}
