package answer_test

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/batching/answer"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
)

// TestMain fixes the seed. Flags on the command line still win.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "5000")
	os.Exit(m.Run())
}

// queuedCopy is one body in the queue.
type queuedCopy struct {
	digest string
	// conditional is set if the copy follows another commit, and doomed if that is sure to fail.
	conditional, doomed bool
}

// truth is all that there is under one id, of which a request sees only a part.
type truth struct {
	verdict *txlog.Verdict
	queue   []queuedCopy
}

// mayApply reports whether the own body has applied, or still can.
func (tr truth) mayApply() bool {
	if tr.verdict != nil {
		return tr.verdict.Digest == own && tr.verdict.Rejection == nil
	}
	for _, c := range tr.queue {
		switch {
		case c.doomed:
		case c.digest == own:
			return true
		case !c.conditional:
			return false // the other body is sure to take the id
		}
	}
	return false
}

// outage is which stores cannot be asked.
type outage struct{ redis, postgres bool }

func (o outage) err() error {
	if o.redis || o.postgres {
		return errLookup
	}
	return nil
}

// seen is what a lookup finds: the verdict and the first copy.
func (tr truth) seen(down outage) answer.Known {
	var known answer.Known
	if !down.postgres {
		known.Verdict = tr.verdict
	}
	if !down.redis && len(tr.queue) > 0 {
		known.QueuedDigest = tr.queue[0].digest
		known.Conditional = tr.queue[0].conditional
		known.Repeated = len(tr.queue) > 1
	}
	return known
}

var (
	seldom  = rapid.SampledFrom([]bool{false, false, false, true})
	outages = rapid.Custom(func(t *rapid.T) outage {
		return outage{redis: seldom.Draw(t, "redis down"), postgres: seldom.Draw(t, "postgres down")}
	})
	verdicts = rapid.SampledFrom([]*txlog.Verdict{
		nil, nil, nil, {Digest: own, Version: 1}, {Digest: own, Rejection: errRejection}, {Digest: other, Version: 1},
	})
	earlierCopies = rapid.SliceOfN(rapid.SampledFrom([]queuedCopy{
		{digest: own}, {digest: own, conditional: true}, {digest: other}, {digest: other, conditional: true},
	}), 0, 3)
	// An empty code stands for a commit that was queued.
	refusalCodes = rapid.SampledFrom([]fault.Code{"", "", "", fault.Throttled, fault.QueueFull, fault.InvalidFile, fault.Unavailable})
)

func drawTruth(t *rapid.T) truth {
	return truth{verdict: verdicts.Draw(t, "verdict"), queue: earlierCopies.Draw(t, "earlier copies")}
}

// drawRequest returns a request as it is seen, and for each of its commits the truth.
func drawRequest(t *rapid.T) (request answer.Request, truths []truth) {
	down := outages.Draw(t, "outage")
	request = answer.Request{Ordered: rapid.Bool().Draw(t, "ordered"), LookupErr: down.err()}
	skipping := false
	doomed := false
	for i := range rapid.IntRange(1, 4).Draw(t, "commits") {
		tr := drawTruth(t)
		code := refusalCodes.Draw(t, "refusal")
		if skipping {
			code = fault.Skipped
		}

		commit := answer.Commit{ID: fmt.Sprint("c", i), Digest: own}
		if code != "" {
			commit.NotQueued = fault.Errorf(code, "not queued")
		}
		// An append whose reply was lost may have reached Redis.
		if code == "" || code == fault.Unavailable && rapid.Bool().Draw(t, "queued all the same") {
			tr.queue = append(tr.queue, queuedCopy{digest: own, conditional: request.Ordered && i > 0, doomed: doomed})
		}
		commit.Known = tr.seen(down)
		request.Commits = append(request.Commits, commit)
		truths = append(truths, tr)
		skipping = request.Ordered && code != ""
		doomed = doomed || request.Ordered && !tr.mayApply()
	}
	return request, truths
}

func TestReceiptsNeverFailACommitThatMayApply(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request, truths := drawRequest(t)
		for i, receipt := range answer.Receipts(request) {
			failed := receipt.Failed() && receipt.Error.Code != fault.Unavailable
			if failed && truths[i].mayApply() {
				t.Fatalf("%s may apply, but is %s: %+v", receipt.ID, describe(receipt), truths[i])
			}
		}
	})
}

func TestStatusNeverFailsACommitThatMayApply(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := drawTruth(t)
		down := outages.Draw(t, "outage")
		receipt, err := answer.Status("t", "c", own, tr.seen(down), down.err())
		failed := receipt.Failed() || err != nil && !fault.Is(err, fault.Unavailable)
		if failed && tr.mayApply() {
			t.Fatalf("the commit may apply, but is told %+v, %v: %+v", receipt, err, tr)
		}
	})
}
