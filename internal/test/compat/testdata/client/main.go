// Command client stands for a user's program that was written against a release. If it stops compiling, mend the api
// package and not this file.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/weir/weir/api"
)

var (
	ctx   = context.Background()
	conn  *api.Conn
	table string
)

func main() {
	conn = must(api.Connect(os.Args[1],
		api.WithToken(""), api.WithDoer(http.DefaultClient), api.WithPatience(time.Minute), api.WithRetryHook(func(error) {})))
	defer conn.Close()
	table = os.Args[2]
	create()
	commit()
	compact()
	transact()
	stage()
	read()
	check(api.Check(conn.DeleteTableWithResponse(ctx, table)))
	fmt.Println("deleted:", api.ErrorCode(api.Check(conn.GetTableWithResponse(ctx, table))))
}

func create() {
	must(api.Value(conn.GetHealthWithResponse(ctx)))
	must(api.Value(conn.CreateTableWithResponse(ctx, table, api.TableSettings{
		Schema:      &[]api.Column{{Name: "day", Type: "string"}, {Name: "n", Type: "long"}},
		PartitionBy: &[]string{"day"},
		SortBy:      &[]string{"n"},
		VerifyFiles: new(false),
		Batching:    &api.BatchingSettings{MaxCommits: new(int64(100))},
		Throttle:    &api.ThrottleSettings{StopFiles: new(int64(0))},
		Retention:   &api.RetentionSettings{DeleteFiles: new(false)},
		Stages:      &api.FoldSettings{FoldRemovals: new(int64(10))},
	})))
	updated := must(api.Value(conn.UpdateTableWithResponse(ctx, table, api.TableSettings{
		Compaction: &api.CompactionSettings{LeaseSeconds: new(int64(3600)), Groups: &[]api.Group{{Name: "all", MaxBytes: 0}}},
	})))
	fmt.Println("created:", updated.PartitionBy, *updated.Compaction.MinFiles)
}

func files(prefix string, n int) (list []api.File) {
	for i := range n {
		list = append(list, api.File{Path: fmt.Sprint(prefix, i), Size: 1000, Rows: 10})
	}
	return list
}

func commit() {
	uploads := must(api.Value(conn.CreateUploadsWithResponse(ctx, table, api.UploadRequest{Paths: []string{"a"}})))
	file := api.File{
		Path: uploads.Uploads[0].Path, Size: 1000, Rows: 10,
		Partition: api.Partition{"day": new("1")}, Stats: json.RawMessage(`{"nullCount": {"n": 0}}`),
	}
	receipt := must(conn.CommitAndWait(ctx, table, api.Commit{
		ID: "first", Add: []api.File{file}, Offsets: []api.OffsetMove{{Source: "clicks", From: 0, To: 5}},
	}))
	receipt = must(api.Value(conn.GetCommitWithResponse(ctx, table, receipt.ID, &api.GetCommitParams{Digest: &receipt.Digest})))
	fmt.Println("committed:", receipt.Status, receipt.Version)

	_, err := conn.CommitAndWait(ctx, table, api.Commit{Add: []api.File{file}})
	var problem *api.Problem
	if !errors.As(err, &problem) {
		log.Fatal("want a problem, got ", err)
	}
	fmt.Println("rejected:", problem.Code, problem.Status)

	receipts := must(conn.CommitAllAndWait(ctx, api.CommitList{Ordered: true, Commits: []api.TableCommit{
		{Table: table, Remove: []string{"a"}},
		{Table: table, Add: files("day=1/", 12)},
	}}))
	fmt.Println("bulk:", receipts[0].Status, receipts[1].Status)
}

func compact() {
	params := &api.LeaseJobsParams{Worker: new("client"), Group: new("all"), Table: &table, Max: new(1), Wait: new(25.0)}
	job := must(api.Value(conn.LeaseJobsWithResponse(ctx, params))).Jobs[0]
	must(api.Value(conn.FailJobWithResponse(ctx, job.ID, api.Failure{Token: job.Token, Reason: "busy", Release: true})))
	job = must(api.Value(conn.LeaseJobsWithResponse(ctx, params))).Jobs[0]
	must(api.Value(conn.HeartbeatJobWithResponse(ctx, job.ID, api.Heartbeat{Token: job.Token, RowsDone: new(int64(1))})))
	output := api.File{Path: job.OutputPrefix + "0", Size: 12000, Rows: 120}
	must(conn.CompleteAndWait(ctx, job.ID, api.Completion{Token: job.Token, Outputs: []api.File{output}}))
	job = must(api.Value(conn.GetJobWithResponse(ctx, job.ID)))
	fmt.Printf("job: %d inputs, %s\n", len(job.Inputs), job.Attempts[len(job.Attempts)-1].Outcome)
}

func transact() {
	result := must(api.Value(conn.CommitTransactionWithResponse(ctx, table, api.Transaction{
		ID: "import", Commits: []api.Commit{{Add: files("day=2/", 1)}},
	})))
	fmt.Println("transaction:", result.Version)
}

func stage() {
	must(api.Value(conn.OpenStageWithResponse(ctx, table, "fix", api.StageSettings{TTLSeconds: new(int64(3600))})))
	must(api.Value(conn.ChangeStageWithResponse(ctx, table, "fix", api.StageChange{ID: "one", Add: files("day=3/", 1)})))
	diff := must(api.Value(conn.DiffStageWithResponse(ctx, table, "fix", nil)))
	receipt := must(api.Value(conn.PublishStageWithResponse(ctx, table, "fix")))
	fmt.Printf("stage: %d change, %s\n", len(diff.Changes), receipt.Status)
}

func read() {
	count := 0
	for _, err := range conn.Files(ctx, table, &api.ListFilesParams{Limit: new(2)}) {
		check(err)
		count++
	}
	entries := must(api.Value(conn.ReadLogWithResponse(ctx, table, &api.ReadLogParams{After: new(int64(0))}))).Entries
	partitions := must(api.Value(conn.ListPartitionsWithResponse(ctx, table, nil))).Partitions
	offset := must(api.Value(conn.ListOffsetsWithResponse(ctx, table, nil))).Offsets[0]
	fmt.Printf("read: %d files, %d entries, %d partitions, %s at %d\n", count, len(entries), len(partitions), offset.Source, offset.Offset)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
