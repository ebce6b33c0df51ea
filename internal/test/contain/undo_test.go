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
	send("good").Want(200)
	send("bad").Want(200)
	c.Do("POST /tables/t/revert", `{"fromVersion": 1, "idPrefix": "bad"}`).Want(200)
	send("bad").WantProblem(409, "reverted", "version 2", "version 3")
	send("good").Want(200)
	weirtest.Equal(t, "the verdict", weirtest.As[api.Receipt](c.Do("GET /tables/t/commits/bad", "")).Error.Code, "reverted")

	c.Do("POST /tables/t/revert", `{"fromVersion": 3}`).Want(200)
	send("bad").Want(200)
	c.Do("POST /tables/t/restore", `{"version": 0}`).Want(200)
	send("good").WantProblem(409, "reverted", "version 1", "version 5")
	c.Do("POST /tables/t/restore", `{"version": 3}`).Want(200)
	send("good").Want(200)
	send("bad").WantProblem(409, "reverted", "version 2", "version 3")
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
