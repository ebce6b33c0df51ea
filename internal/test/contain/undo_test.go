package contain

import (
	"fmt"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestAResendOfACommitThatAnUndoHasTakenOutIsRefused(t *testing.T) {
	_, c := start(newEnv(t), idTable)
	send := func(id string) weirtest.Reply { return c.Do("POST /tables/t/rows?id="+id, `{"id": 1}`) }
	versionOf := func(reply weirtest.Reply) int64 { return weirtest.As[api.Receipt](reply.Want(200)).Version }
	named := func(version int64) string { return fmt.Sprint("version ", version) }
	good, bad := versionOf(send("good")), versionOf(send("bad"))
	revert := versionOf(c.Do("POST /tables/t/revert", `{"fromVersion": 1, "idPrefix": "bad"}`))
	send("bad").WantProblem(409, "reverted", named(bad), named(revert))
	send("good").Want(200)
	weirtest.Equal(t, "the verdict", weirtest.As[api.Receipt](c.Do("GET /tables/t/commits/bad", "")).Error.Code, "reverted")

	c.Do("POST /tables/t/revert", fmt.Sprintf(`{"fromVersion": %d}`, revert)).Want(200)
	send("bad").Want(200)
	emptied := versionOf(c.Do("POST /tables/t/restore", `{"version": 0}`))
	send("good").WantProblem(409, "reverted", named(good), named(emptied))
	c.Do("POST /tables/t/restore", fmt.Sprintf(`{"version": %d}`, revert)).Want(200)
	send("good").Want(200)
	send("bad").WantProblem(409, "reverted", named(bad), named(revert))
	weirtest.Equal(t, "rows", c.Table("t").Rows, 1)
}
func TestStoredAnswersTellOfAnUndoToo(t *testing.T) {
	_, c := start(newEnv(t), noCompaction)
	transaction := `{"id": "direct", "commits": [` + weirtest.Adding("a") + `]}`
	c.Do("POST /tables/t/transactions", transaction).Want(200)
	c.Do("PUT /tables/t/stages/s", "").Want(201)
	c.Do("POST /tables/t/stages/s/changes", weirtest.Adding("b")).Want(200)
	c.Do("POST /tables/t/stages/s/publish", "").Want(200)
	c.Do("POST /tables/t/restore", `{"version": 0}`).Want(200)

	c.Do("POST /tables/t/stages/s/publish", "").WantProblem(409, "reverted")
	again := weirtest.As[api.TransactionResult](c.Do("POST /tables/t/transactions", transaction).Want(200))
	weirtest.Equal(t, "the repeat's status", again.Results[0].Status, "rejected")
}

func TestFilesThatAnUndoRevivesThrottleNobody(t *testing.T) {
	_, c := start(newEnv(t), noCompaction)
	for i := range 3 {
		c.Add("t", fmt.Sprint(i, "-"), 10_000)
	}
	removal := c.Commit("t", api.Commit{RemovePartitions: []api.Partition{{}}})
	c.Patch("t", `{"compaction": {"enabled": true}}`)
	c.Do("POST /tables/t/revert", fmt.Sprintf(`{"fromVersion": %d}`, removal.Version)).Want(200)
	weirtest.Equal(t, "admission", c.Table("t").Admission, "open")
	c.Do("POST /tables/t/commits?wait=5", weirtest.Adding("healthy")).Want(200)
	c.Complete(c.Lease()).Want(200)

	// The writers' own files still count.
	c.Add("t", "more", 6000)
	weirtest.Equal(t, "admission", c.Drained("t").Admission, "slow")
}
