package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestTheReleasesPutAndCompactorWork(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		current := startCurrent(t)
		folder := t.TempDir()
		weirtest.Must(t, os.Mkdir(filepath.Join(folder, "day=1"), 0o700))
		// Ten files make a job.
		numbers := []int64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
		for _, number := range numbers {
			data, err := sampleFile(number)
			weirtest.Must(t, err)
			weirtest.Must(t, os.WriteFile(filepath.Join(folder, samplePath("1", number)), data, 0o600))
		}
		put := func() string { return release.Output(current.env, "put", "--url", current.URL, "t", folder) }
		weirtest.WantWords(t, put(), "Created the table t", "Committed 10 files")

		proctest.Run(t, "compactor", release.CompactorCommand(t, current.env.Config.StoreConfig, current.URL))
		weirtest.Eventually(t, "the ten files are one", func() bool { return current.Table("t").Files == 1 })
		weirtest.WantWords(t, put(), "Skipped 10 files")
		current.wantSound("t")
		current.AwaitPublished("t")
		current.wantDeltaRows("t", numbers...)
	})
}

func TestTheReleasesPostmanCollectionPasses(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		collection := filepath.Join(release.Root(t), "docs", "weir.postman_collection.json")
		newman := weirtest.Tool(t, "node", "newman")
		// It exits with an error if any of the collection's assertions fails.
		output := proctest.Output(t, localstack.Command{
			Path: newman, Args: []string{"run", collection, "--env-var", "baseUrl=" + startCurrent(t).URL, "--color", "off"},
			Env: []string{"PATH=" + os.Getenv("PATH")},
		})
		weirtest.WantWords(t, output, "status 201", "status 204")
	})
}

func TestAProgramWrittenForTheReleaseWorks(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		const want = `created: [day] 10
committed: committed 1
rejected: file_exists 409
bulk: committed committed
job: 12 inputs, committed
transaction: 4
stage: 1 change, committed
read: 3 files, 5 entries, 3 partitions, clicks at 5
deleted: table_not_found
`
		roots := map[string]string{"released": release.Root(t), "current": weirtest.Root()}
		current := startCurrent(t)
		for name, root := range roots {
			program := buildClient(t, root)
			output := proctest.Output(t, localstack.Command{Path: program, Args: []string{current.URL, name}, Env: []string{}})
			weirtest.Equal(t, "its output with the "+name+" api", output, want)
		}
	})
}

// buildClient builds testdata/client as a module of its own, against the api package of the Weir at root.
func buildClient(t *testing.T, root string) string {
	t.Helper()
	program, err := os.ReadFile(filepath.Join("testdata", "client", "main.go"))
	weirtest.Must(t, err)
	dir := proctest.OutsideModule(t, root, string(program))
	proctest.Output(t, localstack.Command{
		Path: "go", Args: []string{"build", "-buildvcs=false", "-o", "client", "."},
		Dir: dir, Env: append(os.Environ(), "GOWORK=off"),
	})
	return filepath.Join(dir, "client")
}
