package erasure

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/plan"
	"github.com/weir/weir/internal/rules/tablestate"
)

// rounds follows the rows through the live files, while writers and compactors move them.
type rounds struct {
	*step
	// through is the version whose files have been read. left has those with rows to erase that no job of this erasure has replaced.
	through int64
	left    []match
	// missed is set if the last round has come too late for a file.
	missed bool
	// blockingJob is another's job that was running on one of those files in the last round.
	blockingJob string
	// staged tells of each staged file that has been read whether it has such rows.
	staged map[string]bool
	// stored saves writing a vector again while its file is not free.
	stored map[string]storedVector
}

// storedVector has the rows to erase, and those of the vector that the file had.
type storedVector struct {
	compaction.Erasing
	from datafile.Vector
}

// next reads the files that are new, and has jobs rewrite those with the rows. It reports whether that has taken out all that the
// round's version had: else some may have moved on to other files.
func (r *rounds) next(ctx context.Context) (done bool, err error) {
	// Stages are looked at first, so that the files of one that is published meanwhile are in the version.
	stages, err := r.stagesInTheWay(ctx)
	if err != nil {
		return false, err
	}
	if err := r.pauseCompaction(ctx); err != nil {
		return false, err
	}
	if err := r.readNewFiles(ctx); err != nil {
		return false, err
	}
	found := len(r.left)
	jobs, err := r.planJobs(ctx)
	if err != nil {
		return false, err
	}
	finished, err := r.awaitJobs(ctx, jobs)
	if err != nil {
		return false, err
	}
	r.missed = finished < found && len(stages) == 0
	if len(stages) > 0 || len(r.left) > 0 && len(jobs) == 0 {
		return false, r.waitForOthers(ctx, stages)
	}
	if err := r.refresh(ctx); err != nil {
		return false, err
	}
	// A patch or an update copies a row, and no count proves the work of a job that may change rows.
	mayRemain := found > 0 && (r.table.HasVectors() || r.table.Compaction.AllowRowChange)
	return finished == found && !mayRemain, nil
}

// pauseCompaction keeps new jobs from moving the rows on again, once one has.
func (r *rounds) pauseCompaction(ctx context.Context) error {
	if !r.missed {
		return nil
	}
	_, err := r.Gate.Decide(ctx, r.TableID, tablestate.Need{}, func(s *tablestate.State) error {
		plan.Pause(s, nil)
		return nil
	})
	return err
}

func (r *rounds) readNewFiles(ctx context.Context) error {
	if _, err := r.Writer.AwaitNewest(ctx, r.TableID); err != nil {
		return err
	}
	if err := r.refresh(ctx); err != nil {
		return err
	}
	if r.through == 0 {
		if err := r.note(ctx, "reading the table's files"); err != nil {
			return err
		}
	}
	version, known := r.table.Version, map[string]match{}
	for _, m := range r.left {
		known[m.Path] = m
	}
	r.left = nil
	// All is listed first, since the version may expire while its files are read.
	var files []*datafile.Live
	for file, err := range r.DB.AllFiles(ctx, r.TableID, version, "", "", pageFiles) {
		if err != nil {
			return err
		}
		if known[file.Path].Live != nil {
			r.left = append(r.left, known[file.Path])
		} else if file.AddedVersion > r.through {
			files = append(files, &datafile.Live{File: datafile.File{Path: file.Path, Size: file.Size, Partition: file.Partition, Traits: file.Traits}})
		}
	}
	matches, err := r.scan(ctx, listed(files))
	r.through, r.left = version, append(r.left, matches...)
	return err
}

// planJobs queues a job for each file that is free, or that only waits for another job.
func (r *rounds) planJobs(ctx context.Context) (jobs map[string]string, err error) {
	jobs, r.blockingJob = map[string]string{}, ""
	for some := range slices.Chunk(r.left, pageFiles) {
		erasings, err := r.storeVectors(ctx, some)
		if err != nil {
			return nil, err
		}
		if len(erasings) == 0 {
			continue
		}
		_, err = r.change(ctx, pathsOf(some), func(tx Tx) error { return r.addJobs(ctx, tx, erasings, jobs) })
		if err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// storeVectors returns what the jobs of those files that are still live are to leave out, by path.
func (r *rounds) storeVectors(ctx context.Context, matches []match) (map[string]compaction.Erasing, error) {
	live, err := r.DB.LiveFiles(ctx, r.TableID, pathsOf(matches))
	if err != nil {
		return nil, err
	}
	erasings := map[string]compaction.Erasing{}
	for _, file := range live {
		m := matches[slices.IndexFunc(matches, func(m match) bool { return m.Path == file.Path })]
		switch {
		case m.unreadable != nil:
			return nil, failf("%q cannot be read: %v. Put its object back or remove it, and erase again", shown(file.Path), m.unreadable)
		case file.Quarantine != "":
			return nil, failf("%q has such rows, and is quarantined: release or remove it, and erase again", shown(file.Path))
		}
		stored := r.stored[file.Path]
		if stored.from == file.Vector && stored.ID != "" {
			erasings[file.Path] = stored.Erasing
			continue
		}
		deleted, err := vector.Read(ctx, r.Objects, r.table, file.Vector)
		if err != nil {
			return nil, err
		}
		leftOut, object := vector.Encode(objectkey.NewVectorID(r.Clock.Now()), roaring64.Or(deleted, m.positions))
		erasing := compaction.Erasing{ID: r.ID, Vector: leftOut, Rows: leftOut.Rows - file.Vector.Rows}
		if err := r.Objects.Put(ctx, r.table.Location.Join(erasing.Path(r.TableID)), object); err != nil {
			return nil, err
		}
		erasings[file.Path], r.stored[file.Path] = erasing, storedVector{erasing, file.Vector}
	}
	return erasings, nil
}

func (r *rounds) addJobs(ctx context.Context, tx Tx, erasings map[string]compaction.Erasing, jobs map[string]string) error {
	// The vectors would leave out rows that an undo has brought back.
	undone, err := tx.UndoneSince(ctx, r.through)
	if err != nil || undone {
		return err
	}
	s := tx.State()
	var need tablestate.Need
	for _, file := range s.Live {
		if file.Job != "" {
			need.JobIDs = append(need.JobIDs, file.Job)
		}
	}
	if err := tx.Load(ctx, need); err != nil {
		return err
	}
	for path, erasing := range erasings {
		file := s.Live[path]
		if file == nil {
			continue
		}
		// A running job is left alone: once cancelled, it might still write the rows, and at any time.
		job := s.Jobs[file.Job]
		if job != nil && job.Erasing == nil && job.State != compaction.Leased {
			lifecycle.Cancel(s, job, "an erasure needs one of its inputs")
		}
		if s.IsFree(file) {
			job = lifecycle.AddErasingJob(s, file, erasing)
		}
		if job != nil && job.Erasing != nil && job.Erasing.ID == r.ID {
			jobs[job.ID] = path
		} else if job != nil && job.State == compaction.Leased {
			r.blockingJob = job.ID
		}
	}
	return nil
}

// awaitJob is await for what a job's state tells. One that is gone is in nobody's way.
func (r *rounds) awaitJob(ctx context.Context, id string, inTheWay func(*compaction.Job) string) error {
	return r.await(ctx, func() (string, error) {
		job, err := r.DB.Job(ctx, id)
		switch {
		case fault.Is(err, fault.JobNotFound):
			return "", nil
		case err != nil:
			return "", err
		}
		return inTheWay(job), nil
	})
}

// awaitBlockingJob looks at that job alone, since a round lists all files. It does not wait long, since rounds keep compaction paused.
func (r *rounds) awaitBlockingJob(ctx context.Context) error {
	start := time.Now()
	return r.awaitJob(ctx, r.blockingJob, func(job *compaction.Job) string {
		if job.State != compaction.Leased || time.Since(start) > othersPause {
			return ""
		}
		return waitingForJob
	})
}

// awaitJobs takes the files of those that finish out of left, and counts them.
func (r *rounds) awaitJobs(ctx context.Context, jobs map[string]string) (finished int, err error) {
	replaced := map[string]bool{}
	// Compactors take a partition's jobs in this order too, so the detail mostly tells of one that is under way.
	for _, id := range slices.Sorted(maps.Keys(jobs)) {
		err := r.awaitJob(ctx, id, func(job *compaction.Job) string {
			switch {
			case job.State == compaction.Finished:
				replaced[jobs[id]] = true
			case job.State == compaction.Parked:
				return fmt.Sprintf("waiting for the job %s, which keeps failing", id)
			case job.State == compaction.Leased:
				return "a compactor is rewriting a file"
			case !job.Ended():
				return "waiting for a compactor that leases with deletionVectors=true"
			}
			return ""
		})
		if err != nil {
			return 0, err
		}
	}
	r.left = slices.DeleteFunc(r.left, func(m match) bool { return replaced[m.Path] })
	return len(replaced), nil
}
