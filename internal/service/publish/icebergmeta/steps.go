package icebergmeta

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/core/table"
)

// step is the net effect of some commits of one kind. It becomes one snapshot.
type step struct {
	operation string
	// premise is set for the one commit of a sink.
	premise *table.Premise
	// first and last are the versions of its commits, and firstAt is when the first was committed.
	first, last int64
	firstAt     time.Time
	added       map[string]*table.File
	removed     map[string]bool
}

const (
	appends, overwrites, deletes, compactions = "append", "overwrite", "delete", "replace"
)

// steps groups commits in order. An append may go ahead of compactions, which change no rows.
type steps []*step

func (all *steps) add(commit *table.Applied, entry *table.Entry) {
	var premise *table.Premise
	if commit.Premise != nil && commit.Premise.Sink != "" {
		premise = commit.Premise
	}
	operation := appends
	switch {
	case commit.Job != "" && len(commit.Added) > 0:
		operation = compactions
	case len(commit.Removed) > 0:
		operation = overwrites
	// A commit that might have changed rows needs a snapshot even if it has not, or no writer could show that it has seen it.
	case len(commit.Added) == 0 && premise == nil && len(commit.Emptied) == 0 && commit.Undo == nil:
		return
	}
	s := all.open(operation, commit)
	if s == nil || premise != nil {
		s = &step{
			operation: operation, premise: premise, first: entry.Version, firstAt: entry.CommittedAt,
			added: map[string]*table.File{}, removed: map[string]bool{},
		}
		*all = append(*all, s)
	}
	s.last = entry.Version
	for _, path := range commit.Removed {
		if s.added[path] == nil {
			s.removed[path] = true
		}
		delete(s.added, path)
	}
	for i := range commit.Added {
		s.added[commit.Added[i].Path] = &commit.Added[i]
	}
}

// open finds a step that a commit may join, if there is one.
func (all steps) open(operation string, commit *table.Applied) *step {
	for _, s := range slices.Backward(all) {
		// An undo brings back paths, which must not come before their removal.
		bringsBack := slices.ContainsFunc(commit.Added, func(f table.File) bool { return s.removed[f.Path] })
		switch {
		case s.premise != nil || bringsBack:
			return nil
		case s.operation == operation:
			return s
		case operation != appends || s.operation != compactions:
			return nil
		}
	}
	return nil
}
