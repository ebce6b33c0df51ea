package answer_test

import (
	"fmt"
	"testing"

	"github.com/weir/weir/batching/answer"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/test/script"
)

// The digests of the body that is asked about, and of another under the same id.
const own, other = "own", "other"

var (
	errLookup    = fault.Outage("Postgres", nil)
	errRejection = fault.Errorf(fault.FileExists, "the file exists")
)

// TestScripts runs these steps:
//
//	commit ID [malformed] [not-queued=CODE] KNOWN   adds a commit to the request
//	receipts [ordered] [lookup-failed]              answers the request, and starts the next
//	status ID [digest=own] [lookup-failed] KNOWN    answers a question about one id
//
// KNOWN is what the stores have under the id: committed=BODY, rejected=BODY, queued=BODY, conditional and repeated,
// where BODY is own or other.
func TestScripts(t *testing.T) {
	script.Run(t, "testdata/*.txt", func(*testing.T) *world { return &world{} })
}

type world struct{ commits []answer.Commit }

func (w *world) Do(step *script.Step) {
	switch step.Verb {
	case "commit":
		w.commits = append(w.commits, commitOf(step))
	case "receipts":
		request := answer.Request{Table: "t", Ordered: step.Flag("ordered"), Commits: w.commits, LookupErr: lookupErrOf(step)}
		for i, receipt := range answer.Receipts(request) {
			if receipt.Table != "t" || receipt.Digest != w.commits[i].Digest {
				step.Fatalf("the receipt %+v is not about the commit %+v", receipt, w.commits[i])
			}
			step.Printf("%s %s", receipt.ID, describe(receipt))
		}
		w.commits = nil
	case "status":
		id := step.Word()
		receipt, err := answer.Status("t", id, step.Text("digest", ""), knownOf(step), lookupErrOf(step))
		if err != nil {
			step.Printf("%s error %s", id, fault.From(err).Code)
			return
		}
		step.Printf("%s %s, body %s", receipt.ID, describe(receipt), receipt.Digest)
	default:
		step.Fatalf("unknown step")
	}
}

func commitOf(step *script.Step) answer.Commit {
	commit := answer.Commit{ID: step.Word(), Digest: own, Known: knownOf(step)}
	code := step.Text("not-queued", "")
	if code != "" {
		commit.NotQueued = fault.Errorf(fault.Code(code), "not queued")
	}
	if step.Flag("malformed") {
		commit.Digest = ""
		commit.NotQueued = fault.Invalidf("malformed")
	}
	return commit
}

func knownOf(step *script.Step) answer.Known {
	known := answer.Known{QueuedDigest: step.Text("queued", ""), Conditional: step.Flag("conditional"), Repeated: step.Flag("repeated")}
	for _, pair := range step.Pairs("committed", "rejected") {
		known.Verdict = &txlog.Verdict{Digest: pair.Value, Version: 7}
		if pair.Key == "rejected" {
			known.Verdict = &txlog.Verdict{Digest: pair.Value, Rejection: errRejection}
		}
	}
	return known
}

func lookupErrOf(step *script.Step) error {
	if step.Flag("lookup-failed") {
		return errLookup
	}
	return nil
}

func describe(receipt txlog.Receipt) string {
	switch {
	case receipt.Error != nil:
		return fmt.Sprintf("%s %s", receipt.Status, receipt.Error.Code)
	case receipt.Version != 0:
		return fmt.Sprintf("%s in %d", receipt.Status, receipt.Version)
	}
	return string(receipt.Status)
}
