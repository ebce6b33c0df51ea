// Package plan decides which files to merge.
package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/tablestate"
)

// maxStarts bounds how many starting files Run tries. If none of them starts a run, the files are left to emergency
// jobs.
const maxStarts = 200

// tricklingFiles is what a run needs at least, however old, while files still come. A shorter one would soon be rewritten again.
const tricklingFiles = 10

// Wanted is how many of a partition's smallest free files Partition needs to see.
func Wanted(c *table.Compaction) int64 { return (compaction.MaxWaitingJobs+1)*c.MaxFiles + 100 }

// Partition plans jobs among a partition's free files, given smallest first, and sets when to look again.
func Partition(s *tablestate.State, counts *compaction.PartitionCounts, free []*datafile.Live) {
	kind := table.System
	if s.Throttled() {
		kind = table.Emergency
	}
	free = slices.Clone(free)
	for s.CanPlan(counts) {
		start, end := Run(free, &s.Compaction, s.Now)
		if start == end && kind == table.Emergency && counts.Backlog(&s.Compaction) > 0 && counts.Waiting+counts.Running == 0 {
			start = 0
			end = fitting(free, &s.Compaction)
		}
		if end-start < 2 {
			break
		}
		lifecycle.AddJob(s, kind, free[start:end])
		free = slices.Delete(free, start, end)
	}
	// A partition that cannot take a job needs no PlanAt: the change that lets it take one sets that again.
	s.CountsOf(counts.Key).PlanAt = time.Time{}
	if s.CanPlan(counts) {
		counts.PlanAt = nextToAge(free, &s.Compaction, s.Now)
	}
}

// Run finds the run to merge among files sorted by size: the longest that qualifies, from as near the small end as
// one does. It is empty if there is none.
func Run(files []*datafile.Live, c *table.Compaction, now time.Time) (start, end int) {
	agedBefore := now.Add(-c.MaxAgeSeconds.Duration())
	agedMinFiles := 2
	if slices.ContainsFunc(files, func(file *datafile.Live) bool { return file.AddedAt.After(agedBefore) }) {
		agedMinFiles = tricklingFiles
	}
	for start := range min(len(files), maxStarts) {
		length := longestRun(files[start:], c, agedBefore, agedMinFiles)
		if length > 0 {
			return start, start + length
		}
	}
	return 0, 0
}

func longestRun(files []*datafile.Live, c *table.Compaction, agedBefore time.Time, agedMinFiles int) (longest int) {
	fit := fitting(files, c)
	// A run that targetBytes cuts short makes a file too large to be compacted again, so neither minFiles nor ratio
	// applies.
	if fit >= 2 && fit < len(files) && int64(fit) < c.MaxFiles {
		return fit
	}
	var total int64
	aged := false
	for i, file := range files[:fit] {
		total += file.Size
		aged = aged || !file.AddedAt.After(agedBefore)
		enough := int64(i+1) >= c.MinFiles || aged && i+1 >= agedMinFiles
		if enough && float64(total) >= c.Ratio*float64(file.Size) {
			longest = i + 1
		}
	}
	return longest
}

// fitting is how many of the first files one job can take.
func fitting(files []*datafile.Live, c *table.Compaction) int {
	var total int64
	for i, file := range files {
		total += file.Size
		if total > c.TargetBytes || int64(i) == c.MaxFiles {
			return i
		}
	}
	return len(files)
}

// nextToAge is when the next of the files reaches maxAgeSeconds, or zero if all have.
func nextToAge(files []*datafile.Live, c *table.Compaction, now time.Time) (next time.Time) {
	for _, file := range files {
		at := file.AddedAt.Add(c.MaxAgeSeconds.Duration())
		if at.After(now) && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}

// All plans user jobs for free files, given smallest first, whatever the ratio. last says that the partition has no
// more free files; without it, the files that would not fill a job are left for the next call.
func All(s *tablestate.State, free []*datafile.Live, last bool) (jobs []*compaction.Job) {
	for len(free) >= 2 {
		take := fitting(free, &s.Compaction)
		if take == len(free) && !last && len(jobs) > 0 {
			break
		}
		if last && take == len(free)-1 && take > 2 {
			take-- // so that the last file has a partner
		}
		jobs = append(jobs, lifecycle.AddJob(s, table.User, free[:take]))
		free = free[take:]
	}
	return jobs
}

// Rewrite plans user jobs for files of any size, even for one alone. It passes over those that are not free.
func Rewrite(s *tablestate.State, paths []string) (jobs []*compaction.Job) {
	byPartition := map[datafile.PartitionKey][]*datafile.Live{}
	for _, path := range paths {
		file := s.Live[path]
		if s.IsFree(file) {
			byPartition[file.Partition] = append(byPartition[file.Partition], file)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(byPartition)) {
		for free := byPartition[key]; len(free) > 0; {
			take := max(1, fitting(free, &s.Compaction))
			jobs = append(jobs, lifecycle.AddJob(s, table.User, free[:take]))
			free = free[take:]
		}
	}
	return jobs
}

// Below minDeletedRows, a file is left to the jobs that merge it with others.
const minDeletedRows = 10_000

// Reclaim plans a job for each file that the change has left a third deleted.
func Reclaim(s *tablestate.State) {
	for _, file := range s.Changes.Vectors {
		_, paused := PausedUntil(s, file.Partition)
		isWorth := file.Vector.Rows >= max(minDeletedRows, file.Rows/3)
		if isWorth && s.Compaction.Enabled && !paused && s.IsFree(s.Live[file.Path]) {
			lifecycle.AddJob(s, table.System, []*datafile.Live{file})
		}
	}
}
