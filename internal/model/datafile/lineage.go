package datafile

import (
	"encoding/binary"
	"iter"
)

// CommitRef names a commit by its version, and its position in that version's batch.
type CommitRef struct {
	Version  int64
	Position int
}

// Lineage says whose rows lie where in a file that commits share. For each run of rows it has three uvarints: how far the
// commit's version is past that of the run before, the commit's position, and the number of rows.
type Lineage []byte

// Runs yields each run's commit and number of rows, in the order of the file.
func (l Lineage) Runs() iter.Seq2[CommitRef, int64] {
	return func(yield func(CommitRef, int64) bool) {
		var version int64
		for rest := l; len(rest) > 0; {
			var run [3]uint64
			for i := range run {
				var size int
				run[i], size = binary.Uvarint(rest)
				if size <= 0 {
					return
				}
				rest = rest[size:]
			}
			version += int64(run[0])
			if !yield(CommitRef{version, int(run[1])}, int64(run[2])) {
				return
			}
		}
	}
}

// Count tells how many of the rows came with the chosen commits.
func (l Lineage) Count(chosen func(CommitRef) bool) (rows int64) {
	for commit, count := range l.Runs() {
		if chosen(commit) {
			rows += count
		}
	}
	return rows
}

// LineageBuilder takes runs in the order of the log.
type LineageBuilder struct {
	Lineage Lineage
	version int64
}

// Add appends a run.
func (b *LineageBuilder) Add(commit CommitRef, rows int64) {
	for _, n := range [...]int64{commit.Version - b.version, int64(commit.Position), rows} {
		b.Lineage = binary.AppendUvarint(b.Lineage, uint64(n))
	}
	b.version = commit.Version
}
