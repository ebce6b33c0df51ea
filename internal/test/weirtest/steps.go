package weirtest

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/weir/weir/api"
)

// Create makes a table.
func (c *Client) Create(name, settings string) api.Table {
	c.env.T.Helper()
	return As[api.Table](c.Do("PUT /tables/"+name, settings).Want(http.StatusCreated))
}

// Patch changes a table's settings.
func (c *Client) Patch(name, settings string) api.Table {
	c.env.T.Helper()
	return As[api.Table](c.Do("PATCH /tables/"+name, settings).Want(http.StatusOK))
}

// Table reads a table.
func (c *Client) Table(name string) api.Table {
	c.env.T.Helper()
	return As[api.Table](c.Do("GET /tables/"+name, "").Want(http.StatusOK))
}

// Drained returns a table once its queue is empty. A commit is answered before it leaves the queue, and counts in the
// backlog until then.
func (c *Client) Drained(name string) api.Table {
	c.env.T.Helper()
	Eventually(c.env.T, "the queue is empty", func() bool { return c.Table(name).Queued == 0 })
	// A reply reads the table before its queue, so the one that found the queue empty may lack the last batch.
	return c.Table(name)
}

// AwaitLastError waits until a table's lastError holds the words.
func (c *Client) AwaitLastError(name, words string) {
	c.env.T.Helper()
	Eventually(c.env.T, "lastError names "+words, func() bool { return strings.Contains(c.Table(name).LastError, words) })
}

// AwaitPublished waits until a table's publishedVersion covers all that has been committed so far, and returns it.
func (c *Client) AwaitPublished(name string) (published int64) {
	c.env.T.Helper()
	committed := c.Table(name).Version
	Eventually(c.env.T, name+" is published", func() bool {
		now := c.Table(name)
		published = now.PublishedVersion
		return committed <= published && published <= now.Version
	})
	return published
}

// CompactTo asks for compaction until a table has so many files. It needs a running compactor.
func (c *Client) CompactTo(name string, files int64) {
	c.env.T.Helper()
	Eventually(c.env.T, name+" is compacted", func() bool {
		c.Do("POST /tables/"+name+"/compactions", "{}").Want(http.StatusAccepted)
		return c.Table(name).Files == files
	})
}

// DeadLetters lists a table's dead letters.
func (c *Client) DeadLetters(name string) []api.DeadLetter {
	c.env.T.Helper()
	return As[api.DeadLetterPage](c.Do("GET /tables/"+name+"/dead-letters", "").Want(http.StatusOK)).DeadLetters
}

// Metric reads one series, such as `weir_jobs_queued{group="default"}`; it is -1 if absent.
func (c *Client) Metric(series string) float64 {
	c.env.T.Helper()
	for line := range strings.Lines(string(c.Do("GET /metrics", "").Want(http.StatusOK).Body)) {
		text, found := strings.CutPrefix(strings.TrimSpace(line), series+" ")
		if found {
			value, err := strconv.ParseFloat(text, 64)
			Must(c.env.T, err)
			return value
		}
	}
	return -1
}

// Commit commits, and ends the test unless that succeeds.
func (c *Client) Commit(name string, commit api.Commit) api.Receipt {
	c.env.T.Helper()
	return As[api.Receipt](c.Do("POST /tables/"+name+"/commits", JSON(commit)).Want(http.StatusOK))
}

// Add commits n files of 1,000 bytes and 10 rows, whose paths start with prefix.
func (c *Client) Add(name, prefix string, n int) api.Receipt {
	c.env.T.Helper()
	return c.Commit(name, api.Commit{Add: Files(prefix, n)})
}

// Files describes n files of 1,000 bytes and 10 rows, whose paths start with prefix.
func Files(prefix string, n int) []api.File {
	files := make([]api.File, n)
	for i := range files {
		files[i] = api.File{Path: fmt.Sprintf("%s%06d", prefix, i), Size: 1000, Rows: 10}
	}
	return files
}

// Adding is the body of a commit that adds one of Files, under its id.
func Adding(id string) string { return JSON(api.Commit{ID: id, Add: Files(id, 1)}) }

// List returns all live files of a table.
func (c *Client) List(name string) (files []api.File) {
	c.env.T.Helper()
	for file, err := range c.Conn.Files(c.env.T.Context(), name, &api.ListFilesParams{Limit: new(10_000), DeletionVectors: new(true)}) {
		Must(c.env.T, err)
		files = append(files, file)
	}
	return files
}

// Paths returns the paths of files.
func Paths(files []api.File) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths
}

// Poll leases jobs with the given query.
func (c *Client) Poll(query string) []api.Job {
	c.env.T.Helper()
	return As[api.JobPage](c.Do("GET /jobs?"+query, "").Want(http.StatusOK)).Jobs
}

// Lease waits for one job.
func (c *Client) Lease() api.Job {
	c.env.T.Helper()
	var jobs []api.Job
	Eventually(c.env.T, "a job is leased", func() bool {
		jobs = c.Poll("worker=test&wait=25")
		return len(jobs) > 0
	})
	Equal(c.env.T, "leased jobs", len(jobs), 1)
	return jobs[0]
}

// Job reads a job.
func (c *Client) Job(id string) api.Job {
	c.env.T.Helper()
	return As[api.Job](c.Do("GET /jobs/"+id, "").Want(http.StatusOK))
}

// Jobs lists a table's jobs in a state, or with "" in any.
func (c *Client) Jobs(name, state string) []api.Job {
	c.env.T.Helper()
	return As[api.JobPage](c.Do("GET /tables/"+name+"/jobs?state="+state, "").Want(http.StatusOK)).Jobs
}

// Result is what a compactor would send for a job: one output with all the inputs' bytes and rows.
func Result(job api.Job) api.Completion {
	output := api.File{Path: job.OutputPrefix + "0.parquet"}
	for _, input := range job.Inputs {
		output.Size += input.Size
		output.Rows += input.Rows
	}
	return api.Completion{Token: job.Token, Outputs: []api.File{output}}
}

// Complete sends a job's Result.
func (c *Client) Complete(job api.Job) Reply {
	return c.Do("POST /jobs/"+job.ID+"/complete", JSON(Result(job)))
}

// Fail reports a leased job's failure.
func (c *Client) Fail(job api.Job, failure api.Failure) api.Job {
	c.env.T.Helper()
	failure.Token = job.Token
	return As[api.Job](c.Do("POST /jobs/"+job.ID+"/fail", JSON(failure)).Want(http.StatusOK))
}

// Erase starts an erasure, and returns its id.
func (c *Client) Erase(name, body string) string {
	c.env.T.Helper()
	return As[api.Erasure](c.Do("POST /tables/"+name+"/erasures", body).Want(http.StatusAccepted)).ID
}

// AwaitErasure returns its record once that has the words in its state or its detail. "bounds gone" stands for the end.
func (c *Client) AwaitErasure(name, id, words string) (record api.Erasure) {
	c.env.T.Helper()
	defer func() { c.env.T.Logf("the erasure is %s: %s", record.State, record.Detail) }()
	Eventually(c.env.T, "the erasure is at "+words, func() bool {
		record = As[api.Erasure](c.Do("GET /tables/"+name+"/erasures/"+id, "").Want(http.StatusOK))
		return record.State == words || strings.Contains(record.Detail, words) || record.BoundsGone && words == "bounds gone" ||
			record.State == "failed"
	})
	if record.State == "failed" && words != "failed" {
		c.env.T.Fatalf("the erasure has failed: %s", record.Detail)
	}
	return record
}
