package faults

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/api"
)

// The outcomes that are not one of Weir's codes.
const (
	committed = "committed"
	accepted  = "accepted"
	// unknown is a 503, a proxy's error, or no reply.
	unknown = "unavailable"
)

// answer is what one sending of a commit came to: committed, accepted, unknown, or the code of a failure.
type answer struct {
	outcome string
	version int64
}

func answerOf(receipt api.Receipt, err error) answer {
	if err != nil {
		return answer{outcome: outcomeOf(err)}
	}
	if receipt.Error != nil {
		return answer{outcome: receipt.Error.Code}
	}
	return answer{outcome: receipt.Status, version: receipt.Version}
}

func outcomeOf(err error) string { return cmp.Or(api.ErrorCode(err), unknown) }

func (a answer) isVerdict() bool {
	return a.outcome == committed || a.outcome == "file_exists" || a.outcome == "file_not_found" || a.outcome == "offset_conflict"
}

// isFinal tells that sending again will change nothing.
func (a answer) isFinal() bool { return a.isVerdict() || a.outcome == "id_reused" }

// isRefusal tells that this sending will never apply.
func (a answer) isRefusal() bool {
	return a.outcome == "throttled" || a.outcome == "queue_full" || a.outcome == "skipped" || a.outcome == "id_reused"
}

// letter is one body of a commit, with every answer that it got, in order. It belongs to its writer.
type letter struct {
	api.TableCommit
	// follows is the letter before it in an ordered request.
	follows *letter
	// stage is set if the letter is a stage's diff. Its answers are those to publishing, so a dropped stage has none.
	stage   *staging
	answers []answer
}

// staging is what a stage listed before and after its changes.
type staging struct {
	base          int64
	before, after []string
}

func (l *letter) last() answer { return l.answers[len(l.answers)-1] }

func (l *letter) onlyRefused() bool {
	for _, a := range l.answers {
		if !a.isRefusal() {
			return false
		}
	}
	return true
}

// content stands for a file's rows: their count, and the sum of their ids, which are all different.
type content struct{ rows, idSum int64 }

type upload struct {
	content
	presigned bool
}

// ledger is all that the writers did and were told.
type ledger struct {
	// commits counts the letters that are known to be committed.
	commits    atomic.Int64
	lastRow    atomic.Int64
	stageTurns atomic.Int64
	// strayStages has the names whose opening got no answer.
	strayStages sync.Map

	mu      sync.Mutex
	letters []*letter
	uploads map[string]upload
}

func newLedger() *ledger { return &ledger{uploads: map[string]upload{}} }

func (l *ledger) add(commit api.TableCommit) *letter {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.letters = append(l.letters, &letter{TableCommit: commit})
	return l.letters[len(l.letters)-1]
}

func (l *ledger) uploaded(path string, u upload) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.uploads[path] = u
}

// isPresigned needs the writers to have finished.
func (l *ledger) isPresigned(file api.File) bool { return l.uploads[file.Path].presigned }
