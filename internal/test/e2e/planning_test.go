package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

func inputsOf(job api.Job) (paths []string) {
	for _, input := range job.Inputs {
		paths = append(paths, input.Path)
	}
	return paths
}

func TestAJobIsStoredWithTheCommitThatMakesIt(t *testing.T) {
	env, weir := start(t, `{"compaction": {"ratio": 1, "minFiles": 3, "maxFiles": 3}}`)
	weir.Commit("t", api.Commit{Add: []api.File{{Path: "old-9", Size: 9}, {Path: "old-2", Size: 2}}})
	weir.Commit("t", api.Commit{Add: []api.File{{Path: "new-3", Size: 3}, {Path: "new-1", Size: 1}, {Path: "large", Size: 1 << 40}}})
	equal(t, "jobs of the commit's own transaction",
		env.Count(`SELECT count(*) FROM jobs, log WHERE log.version = 2 AND jobs.xmin::text = log.xmin::text`), 1)
	equal(t, "inputs", fmt.Sprint(inputsOf(weir.Lease())), "[new-1 old-2 new-3]")

	// Stored and new inputs are both locked, so the next job gets neither.
	weir.Commit("t", api.Commit{Add: []api.File{{Path: "new-4", Size: 4}, {Path: "new-5", Size: 5}}})
	equal(t, "the next inputs", fmt.Sprint(inputsOf(weir.Lease())), "[new-4 new-5 old-9]")
}

func TestNoJobTakesAFileThatItsCommitRemoves(t *testing.T) {
	_, weir := start(t, `{"compaction": {"ratio": 1, "minFiles": 3}}`)
	weir.Commit("t", api.Commit{Add: []api.File{{Path: "a"}, {Path: "b"}}})
	weir.Commit("t", api.Commit{Remove: []string{"a"}, Add: []api.File{{Path: "c"}, {Path: "d"}}})
	equal(t, "inputs", fmt.Sprint(slices.Sorted(slices.Values(inputsOf(weir.Lease())))), "[b c d]")
}

func TestBrokenPlanningFailsNoWriter(t *testing.T) {
	for name, code := range map[string]string{"as bad data": "23514", "as an outage": "53100"} {
		t.Run(name, func(t *testing.T) {
			env, weir := start(t, `{}`)
			env.Exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no' USING ERRCODE = '` + code + `'; END $$`)
			env.Exec(`CREATE TRIGGER refuse BEFORE INSERT ON jobs EXECUTE FUNCTION refuse()`)
			equal(t, "the commit", weir.Add("t", "f", 10).Status, "committed")
			weirtest.Eventually(t, "the fault is shown", func() bool { return weir.Table("t").LastError != "" })
			env.Exec(`DROP TRIGGER refuse ON jobs`)
			equal(t, "inputs", len(weir.Lease().Inputs), 10)
		})
	}
}

// The counts that commits keep are made in Go, and those after a change of settings in SQL.
func TestBothCountsOfSmallFilesAgree(t *testing.T) {
	env, weir := start(t, `{"partitionBy": ["p"], "compaction": {"targetBytes": 101, "minFiles": 2, "maxFiles": 2, "ratio": 1}}`)
	add := func(folder string, sizes ...int64) {
		for i, size := range sizes {
			weir.Commit("t", api.Commit{Add: []api.File{{Path: fmt.Sprint(folder, i), Size: size}}})
		}
	}
	add("p=quarantined/", 1, 1)
	job := weir.Lease()
	weir.Fail(job, api.Failure{BadInputs: []string{"p=quarantined/0"}})
	add("p=sizes/", 50, 51, 52)
	add("p=locked/", 1, 1, 1)
	add("p=held/before", 1)
	weir.Do("PUT /tables/t/stages/s", `{"partitions": [{"p": "held"}]}`).Want(201)
	add("p=held/after", 1)

	// One digit for the small files and one for the free, of the partitions in order.
	const counts = `SELECT string_agg(small::text || free::text, '' ORDER BY key)::bigint FROM partitions`
	equal(t, "counted by commits", env.Count(counts), 11_31_11_11)
	env.Exec(`UPDATE partitions SET small = 0, free = 0`)
	weir.Patch("t", `{"compaction": {"targetBytes": 102}}`)
	equal(t, "counted afresh", env.Count(counts), 11_31_11_11)
}
