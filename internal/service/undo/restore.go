package undo

import (
	"context"
	"iter"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// prepareCountedRestore adds to prepareRestore what needs the log: the tally, and the request's IfVersion. Most of the log is read
// before the head row is locked.
func (s *Service) prepareCountedRestore(ctx context.Context, t *table.Table, request Request, record *txlog.UndoRecord, counts *tally) (transact.Parts[Tx], error) {
	if request.IfVersion != nil {
		if err := s.checkUnchanged(ctx, t.ID, *request.IfVersion, t.Version); err != nil {
			return nil, err
		}
	}
	plan, err := s.prepareRestore(ctx, t, request, record)
	if err != nil {
		return nil, err
	}
	through := t.Version
	return func(ctx context.Context, tx Tx) iter.Seq2[txlog.Part, error] {
		newest := tx.State().StoredVersion()
		if request.IfVersion != nil {
			if err := s.checkUnchanged(ctx, t.ID, t.Version, newest); err != nil {
				return failing(err)
			}
		}
		if err := counts.follow(ctx, s.History, t.ID, through, newest); err != nil {
			return failing(err)
		}
		through = newest
		return plan(ctx, tx)
	}, counts.follow(ctx, s.History, t.ID, *record.RestoredTo, through)
}

// checkUnchanged refuses if a user has committed after a version. Compaction, and writing rows as files, change no rows.
func (s *Service) checkUnchanged(ctx context.Context, tableID string, version, newest int64) error {
	if version < 0 || version > newest {
		return fault.Errorf(fault.VersionChanged, "the table has no version %d, so it is not the one that the dry run saw", version)
	}
	for later, err := range s.History.Read(ctx, tableID, version, newest) {
		if err != nil {
			return err
		}
		for _, commit := range later.Commits {
			if (txlog.Selector{}).Picks(later.Version, &commit) {
				return fault.Errorf(fault.VersionChanged, "the commit %q of version %d has come since the dry run, and the restore would take it out too: "+
					"stop the writers and try again, or revert only the bad commits", commit.ID, later.Version)
			}
		}
	}
	return nil
}

// prepareRestore also notes in record which version it is about.
func (s *Service) prepareRestore(ctx context.Context, t *table.Table, request Request, record *txlog.UndoRecord) (transact.Parts[Tx], error) {
	restore := request.Restore
	record.RestoredTo = restore.Version
	if restore.At != nil {
		version, err := s.Read.VersionAt(ctx, t, *restore.At)
		if err != nil {
			return nil, err
		}
		record.RestoredTo = new(min(version, t.Version))
	}
	version := *record.RestoredTo
	// The rows that it takes out must be in files to be counted.
	t, err := s.Read.Written(ctx, t)
	if err != nil {
		return nil, err
	}
	writtenIn, err := s.Read.VersionWithRows(ctx, t, version)
	if err != nil {
		return nil, err
	}
	var unwritten []datafile.File
	rewriter := s.newRewriter(t, request.DryRun, func(commit datafile.CommitRef) bool { return commit.Version <= version })
	switch {
	case writtenIn == version:
	// Beyond retention, only a tag can keep a version, and that has the files of a snapshot.
	case restore.FilesOnly || version < t.OldestVersion:
		err = s.noteUnwritten(ctx, t, record)
	case t.Keyed():
		version, err = writtenIn, s.checkWrittenAlone(ctx, t, version, writtenIn)
	default:
		unwritten, err = rewriter.filesOfUnwritten(ctx, version, writtenIn)
	}
	return func(ctx context.Context, tx Tx) iter.Seq2[txlog.Part, error] {
		if version < tx.State().OldestVersion && (unwritten != nil || !tx.State().IsTagged(version)) {
			return failing(fault.Errorf(fault.VersionExpired, "version %d is beyond retention.removedFileSeconds, and its files may be gone; "+
				"the oldest that can be restored is %d", version, tx.State().OldestVersion))
		}
		if err := rewriter.checkSources(ctx, tx); err != nil {
			return failing(err)
		}
		if t.SequenceBy != "" {
			tx.RestoreDeletedKeys(version)
		}
		files, err := tx.LiveFiles(ctx, datafile.PathsOf(unwritten))
		if err != nil {
			return failing(err)
		}
		live := map[string]*datafile.Live{}
		for _, file := range files {
			live[file.Path] = file
		}
		return adding(tx.Restoring(ctx, version), unwritten, live)
	}, err
}

// filesOfUnwritten returns files with exactly the rows that a version had, but not in its files yet. Writes up to writtenIn have
// put them in files, which may have later rows too.
func (r *rewriter) filesOfUnwritten(ctx context.Context, version, writtenIn int64) (whole []datafile.File, err error) {
	var shared []datafile.File
	for later, err := range r.History.ReadFiles(ctx, r.table.ID, version, writtenIn) {
		if fault.Is(err, fault.VersionExpired) {
			return nil, fault.Errorf(fault.VersionExpired, "some rows of version %d became files only later, and the log no longer says which: "+
				"that is beyond retention.logSeconds", version)
		}
		if err != nil {
			return nil, err
		}
		if len(later.Commits) == 0 || later.Commits[0].Write == nil {
			continue
		}
		for _, file := range later.Commits[0].Added {
			switch file.Lineage.Count(r.keeps) {
			case 0:
			case file.Rows:
				whole = append(whole, file)
			default:
				shared = append(shared, file)
			}
		}
	}
	rewritten, err := r.rewrite(ctx, shared)
	return append(whole, rewritten...), err
}

// noteUnwritten records which commits a restore takes out because their rows were not in the version's files. Once the log has
// forgotten them, so have their verdicts as a rule.
func (s *Service) noteUnwritten(ctx context.Context, t *table.Table, record *txlog.UndoRecord) error {
	version := *record.RestoredTo
	entries, err := s.DB.Log(ctx, t.ID, version-1, version, 1)
	if err != nil {
		return unlessExpired(err)
	}
	for earlier, err := range s.History.ReadFiles(ctx, t.ID, entries[0].WrittenThrough(), version) {
		if err != nil {
			return unlessExpired(err)
		}
		for _, commit := range earlier.Commits {
			if commit.Rows > 0 && !commit.Packed {
				record.WithFiles = append(record.WithFiles, commit.ID)
			}
		}
	}
	record.UnwrittenFrom = entries[0].Outcomes.UnwrittenFrom
	return nil
}

func unlessExpired(err error) error {
	if fault.Is(err, fault.VersionExpired) {
		return nil
	}
	return err
}
