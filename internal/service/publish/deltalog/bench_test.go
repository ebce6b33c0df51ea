package deltalog_test

import (
	"fmt"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

// BenchmarkTick publishes 10,000 commits of one file each.
func BenchmarkTick(b *testing.B) {
	w := newWorld(b, noCompaction)
	w.publish()
	for round := 0; b.Loop(); round++ {
		b.StopTimer()
		var commits []api.Commit
		for _, file := range weirtest.Files(fmt.Sprint(round, "-"), 10_000) {
			commits = append(commits, api.Commit{Add: []api.File{file}})
		}
		w.Do("POST /tables/"+name+"/transactions", fmt.Sprintf(`{"id": "t%d", "commits": %s}`, round, weirtest.JSON(commits))).Want(200)
		b.StartTimer()
		w.publish()
	}
}
