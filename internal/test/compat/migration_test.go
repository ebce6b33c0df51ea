package compat

import (
	"fmt"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// BenchmarkUpgradeOfAMillionFiles times a replica's start on a table that a release has filled. Run it with -benchtime 1x.
func BenchmarkUpgradeOfAMillionFiles(b *testing.B) {
	const commits, filesPerCommit = 100, 10_000
	for _, release := range []proctest.Weir{proctest.FirstRelease, proctest.Released} {
		b.Run(string(release[:7]), func(b *testing.B) {
			b.StopTimer()
			proctest.Current.Path(b)
			for range b.N {
				old := serve(weirtest.NewUnmigrated(b), release)
				old.Create("t", `{"schema": [`+idColumn+`], "compaction": {"enabled": false}}`)
				for i := range commits {
					old.Add("t", fmt.Sprint(i, "/"), filesPerCommit)
				}
				old.process.Terminate()
				b.StartTimer()
				current := serve(old.env, proctest.Current)
				files := current.Table("t").Files
				b.StopTimer()
				weirtest.Equal(b, "files", files, commits*filesPerCommit)
			}
		})
	}
}
