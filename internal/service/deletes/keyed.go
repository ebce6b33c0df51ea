package deletes

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/internal/format/keyindex"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/rules/upsert"
)

// keysAtOnce bounds the memory in which the keys of added files are looked up.
const keysAtOnce = 100_000

// maxPatchedBytes bounds the rows that are read at once for their patches.
const maxPatchedBytes = 64 << 20

var errNoRoom = errors.New("the rows that have been read take all the room")

// Stored returns what a keyed table has of the keys that some changes name. Those that are patched come with their rows.
func (s *Service) Stored(ctx context.Context, t *table.Table, changes []upsert.Row) (map[string]upsert.Stored, error) {
	isPatched := map[string]bool{}
	for _, change := range changes {
		if change.Op == packed.Patch || t.SequenceBy != "" {
			isPatched[change.Key] = isPatched[change.Key] || change.Op == packed.Patch
		}
	}
	if len(isPatched) == 0 {
		return nil, nil
	}
	c, err := s.caches.lock(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	unlock := sync.OnceFunc(c.unlock)
	defer unlock()
	r, keys := newResolver(s, c, t, &txlog.Commit{}), slices.Collect(maps.Keys(isPatched))
	files, err := r.indexAll(ctx, keyOf(t))
	if err != nil {
		return nil, err
	}
	stored, wanted := map[string]upsert.Stored{}, map[*datafile.Live]map[uint64]string{}
	r.eachLive(files, hashed(keys), func(key int, at place) {
		stored[keys[key]] = upsert.Stored{Sequence: string(at.Sequence)}
		if isPatched[keys[key]] {
			if wanted[at.file] == nil {
				wanted[at.file] = map[uint64]string{}
			}
			wanted[at.file][at.Position] = keys[key]
		}
	})
	unlock() // reading the rows needs no index, and must not hold up the table's writes
	if err := r.addDeletedKeys(ctx, keys, stored); err != nil {
		return nil, err
	}
	return stored, r.readRows(ctx, wanted, stored)
}

// readRows gives the stored keys their rows, and defers those beyond the limit. wanted has the keys by file and position.
func (r *resolver) readRows(ctx context.Context, wanted map[*datafile.Live]map[uint64]string, stored map[string]upsert.Stored) error {
	room := maxPatchedBytes
	for file, keys := range wanted {
		left := slices.Sorted(maps.Keys(keys))
		others := roaring64.BitmapOf(left...)
		others.Flip(0, uint64(file.Rows))
		err := errNoRoom
		if room > 0 {
			err = r.scan(ctx, &file.File, r.table.Schema, others, func(row []byte) error {
				if room <= 0 {
					return errNoRoom
				}
				key := keys[left[0]]
				stored[key], left, room = upsert.Stored{Sequence: stored[key].Sequence, Row: bytes.Clone(row)}, left[1:], room-len(row)
				return nil
			})
		}
		deferred := errors.Is(err, errNoRoom)
		if err != nil && !deferred && parquet.BadInputs(err) == nil {
			return err
		}
		for _, position := range left {
			key := keys[position]
			stored[key] = upsert.Stored{Sequence: stored[key].Sequence, Unread: fmt.Errorf("its row could not be read: %w", err), Deferred: deferred}
		}
	}
	return nil
}

// truncated is the digest under which a truncation is remembered. It counts as the delete of every key.
var truncated [sha256.Size]byte

// addDeletedKeys adds the deletes that the table remembers of those keys that have no row.
func (r *resolver) addDeletedKeys(ctx context.Context, keys []string, stored map[string]upsert.Stored) error {
	if r.table.SequenceBy == "" {
		return nil
	}
	missing := map[[sha256.Size]byte]string{}
	digests := [][]byte{truncated[:]}
	for _, key := range keys {
		_, hasRow := stored[key]
		if !hasRow {
			digest := sha256.Sum256([]byte(key))
			missing[digest], digests = key, append(digests, digest[:])
		}
	}
	if len(missing) == 0 {
		return nil
	}
	sequences, err := r.DB.DeletedKeys(ctx, r.table.ID, digests)
	for digest, key := range missing {
		sequence := max(string(sequences[digest]), string(sequences[truncated]))
		if sequence != "" {
			stored[key] = upsert.Stored{Sequence: sequence}
		}
	}
	return err
}

// CommitWrite commits the files of a keyed table's write, and deletes the rows that its changes replace. patched has the keys whose
// rows have been read. then adds to that change.
func (s *Service) CommitWrite(ctx context.Context, t *table.Table, commit txlog.Commit, winners []upsert.Row, patched map[string]bool, then func(*tablestate.State)) (txlog.Verdict, error) {
	keys := make([]keyindex.Key, len(winners))
	var remembered []txlog.DeletedKey
	var truncation *upsert.Row
	for i, winner := range winners {
		keys[i] = keyindex.NewKey([]byte(winner.Key))
		digest := truncated
		switch winner.Op {
		case packed.Truncate:
			truncation = &winners[i]
		case packed.Delete:
			digest = sha256.Sum256([]byte(winner.Key))
		case packed.Upsert, packed.Patch:
		}
		if winner.Op.Removes() && t.SequenceBy != "" {
			remembered = append(remembered, txlog.DeletedKey{Digest: digest, Sequence: []byte(winner.Sequence)})
		}
	}
	return s.commit(ctx, t.ID, commit, func(ctx context.Context, r *resolver) error {
		r.resolution.DeletedKeys = remembered
		files, err := r.indexAll(ctx, keyOf(r.table))
		if err != nil {
			return err
		}
		found := 0
		r.eachLive(files, keys, func(key int, at place) {
			r.mark(at.file.Path, at.Position)
			if patched[winners[key].Key] {
				found++
			}
		})
		if found < len(patched) {
			return rejection{fault.Errorf(fault.StaleBase, "the file of a patched row has been removed meanwhile")}
		}
		if truncation != nil {
			r.markThrough(files, truncation.Sequence)
		}
		return nil
	}, then)
}

// markThrough deletes every row whose sequence is not above the given one.
func (r *resolver) markThrough(files []indexed, sequence string) {
	for _, file := range files {
		for row := range file.All() {
			if string(row.Sequence) <= sequence {
				r.mark(file.Path, row.Position)
			}
		}
	}
}

// upsertFiles has each row of the commit's files replace the row of its key, or be deleted itself if that is newer. Later files and
// later rows win ties.
func (r *resolver) upsertFiles(ctx context.Context) error {
	live, err := r.indexAll(ctx, keyOf(r.table))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(r.commit.Add, func(f datafile.File) bool { return r.live[f.Path] != nil }) {
		return nil // the judge rejects it
	}
	added, err := r.index(ctx, r.added(), keyOf(r.table))
	if err != nil {
		return err
	}
	for _, file := range added {
		err := inBlocks(file, func(rows []keyindex.Row) error {
			var winners []keyindex.Row
			for _, row := range rows {
				winners = r.appendWinner(winners, file, row)
			}
			return r.upsertRows(ctx, live, file, winners)
		})
		if err != nil {
			return err
		}
		live = append(live, file)
	}
	return nil
}

// appendWinner deletes all of a file's rows of one key but the one that stays, if any. It does so only for the last of them.
func (r *resolver) appendWinner(winners []keyindex.Row, file indexed, last keyindex.Row) []keyindex.Row {
	at, isFirst := len(winners), true
	for row := range file.Find(keyindex.NewKey(last.Key)) {
		switch {
		case isFirst && row.Position != last.Position:
			return winners
		case r.deleted(file.Path).Contains(row.Position):
		case len(winners) == at:
			winners = append(winners, row)
		case bytes.Compare(row.Sequence, winners[at].Sequence) > 0:
			r.mark(file.Path, winners[at].Position)
			winners[at] = row
		default:
			r.mark(file.Path, row.Position)
		}
		isFirst = false
	}
	return winners
}

// upsertRows holds rows of a file, each of another key, against the earlier files.
func (r *resolver) upsertRows(ctx context.Context, earlier []indexed, file indexed, rows []keyindex.Row) error {
	older, err := r.findOlder(ctx, earlier, rows, func(replaced place) { r.mark(replaced.file.Path, replaced.Position) })
	for _, row := range older {
		r.mark(file.Path, row.Position)
	}
	return err
}

// findOlder returns those of the rows whose keys have higher sequences in some files or among the remembered deletes. It visits the
// rows that the others replace.
func (r *resolver) findOlder(ctx context.Context, files []indexed, rows []keyindex.Row, replace func(place)) (older []keyindex.Row, err error) {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = string(row.Key)
	}
	stored := map[string]upsert.Stored{}
	r.eachLive(files, hashed(keys), func(key int, other place) {
		stored[keys[key]] = upsert.Stored{Sequence: string(other.Sequence)}
		if bytes.Compare(rows[key].Sequence, other.Sequence) >= 0 {
			replace(other)
		}
	})
	err = r.addDeletedKeys(ctx, keys, stored)
	for i, row := range rows {
		if string(row.Sequence) < stored[keys[i]].Sequence {
			older = append(older, row)
		}
	}
	return older, err
}

// checkSequences rejects an update that lowers a sequence. Dropping its row would leave only its delete.
func (r *resolver) checkSequences(ctx context.Context) error {
	if _, err := r.loadAll(ctx); err != nil {
		return err
	}
	files := slices.Collect(maps.Values(r.live))
	if err := r.readVectors(ctx, files); err != nil {
		return err
	}
	indexes, err := r.index(ctx, append(files, r.added()...), keyOf(r.table))
	for i := len(files); i < len(indexes) && err == nil; i++ {
		err = inBlocks(indexes[i], func(rows []keyindex.Row) error {
			older, err := r.findOlder(ctx, indexes[:len(files)], rows, func(place) {})
			if err == nil && len(older) > 0 {
				return rejection{fault.Invalidf("the commit updates %d rows to a lower %q than their keys have had, which sequenceBy forbids", len(older), r.table.SequenceBy)}
			}
			return err
		})
	}
	return err
}

// inBlocks gives do all of a file's rows, in order.
func inBlocks(file indexed, do func([]keyindex.Row) error) error {
	var rows []keyindex.Row
	for row := range file.All() {
		rows = append(rows, row)
		if len(rows) == keysAtOnce {
			if err := do(rows); err != nil {
				return err
			}
			rows = rows[:0]
		}
	}
	return do(rows)
}
