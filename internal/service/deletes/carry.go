package deletes

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/internal/format/keyindex"
	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
)

// lost is the rows that are to be deleted of a file which compaction has merged.
type lost struct {
	file      *datafile.Live
	positions *roaring64.Bitmap
}

// carryOver deletes from a job's outputs the rows that its inputs have lost since it was planned. It finds them by their values, so
// a compactor may put them in any order.
func (r *resolver) carryOver(ctx context.Context, ref *compaction.JobRef) error {
	job, err := r.DB.Job(ctx, ref.ID)
	if fault.Is(err, fault.JobNotFound) || err == nil && !job.LeasedWith(ref.Token) {
		return nil // the judge rejects it
	}
	if err != nil {
		return err
	}
	if err := r.load(ctx, datafile.PathsOf(job.Inputs)); err != nil {
		return err
	}
	var all []lost
	for _, input := range job.Inputs {
		file := r.live[input.Path]
		leftOut, path := job.LeftOut(r.table.ID, &input)
		if file == nil || file.Vector == leftOut {
			continue
		}
		positions := r.deleted(file.Path)
		if leftOut.Rows > 0 {
			planned, err := vector.ReadAt(ctx, r.Objects, r.table.Location.Join(path), leftOut.Rows)
			if err != nil {
				return err
			}
			positions = roaring64.AndNot(positions, planned)
		}
		if !positions.IsEmpty() {
			all = append(all, lost{file, positions})
		}
	}
	by := wholeRow(r.table)
	if r.table.Keyed() {
		by = keyOf(r.table)
	}
	found, err := r.deleteMoved(ctx, all, r.added(), by)
	if err == nil && !found {
		return rejection{fault.Errorf(fault.RowCountMismatch, "the outputs lack a row that has been deleted from the inputs meanwhile, or have changed it")}
	}
	return err
}

// deleteMoved deletes one row of the outputs for each lost one, and reports whether it has found them all.
func (r *resolver) deleteMoved(ctx context.Context, all []lost, outputs []*datafile.Live, by identity) (found bool, err error) {
	if len(all) == 0 {
		return true, nil
	}
	files := slices.Clone(outputs)
	for _, l := range all {
		files = append(files, l.file)
	}
	indexes, err := r.index(ctx, files, by)
	if err != nil {
		return false, err
	}
	counts := map[string]int{}
	for i, l := range all {
		for row := range indexes[len(outputs)+i].All() {
			if l.positions.Contains(row.Position) {
				counts[string(row.Key)]++
			}
		}
	}
	for key, count := range counts {
		if !r.markSome(indexes[:len(outputs)], keyindex.NewKey([]byte(key)), count) {
			return false, nil
		}
	}
	return true, nil
}

// markSome reports whether a key has had so many live rows.
func (r *resolver) markSome(files []indexed, key keyindex.Key, count int) bool {
	for _, file := range files {
		for row := range file.Find(key) {
			if r.mark(file.Path, row.Position) {
				count--
			}
			if count == 0 {
				return true
			}
		}
	}
	return false
}
