package compactor_test

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestBadInputsAreQuarantinedAndTheRestCompacted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `"compaction": {"minFiles": 4}`)
	good := w.sampleFile(0)
	missing := api.File{Path: "k=1/missing", Size: int64(len(good)), Rows: rowsPerFile}
	short := w.store("k=1/short", good[:len(good)/2], rowsPerFile)
	short.Size = int64(len(good))
	w.commit(append(w.storeSamples(0, 1, 2, 3), missing, short,
		w.store("k=1/truncated", good[:len(good)-20], rowsPerFile),
		w.store("k=1/text", bytes.Repeat([]byte("a,b\n"), len(good)/4), rowsPerFile),
		w.store("k=1/miscounted", good, rowsPerFile+1))...)
	w.start()
	output := w.awaitOutput()
	if ids := w.ids(output); !slices.Equal(slices.Sorted(slices.Values(ids)), countTo(4*rowsPerFile)) || output.Stats == nil {
		t.Errorf("the output %+v has %d rows", output, len(ids))
	}
	quarantine, err := api.Value(w.conn.ListQuarantineWithResponse(t.Context(), tableName, nil))
	weirtest.Must(w.t, err)
	want := map[string]string{
		"k=1/missing": "does not exist", "k=1/short": "shorter", "k=1/truncated": "Parquet", "k=1/text": "Parquet",
		"k=1/miscounted": "it has 100 rows, but was committed with 101",
	}
	for _, bad := range quarantine.Files {
		if want[bad.Path] == "" || !strings.Contains(bad.Reason, want[bad.Path]) {
			t.Errorf("%s is quarantined because %q", bad.Path, bad.Reason)
		}
	}
	if len(quarantine.Files) != len(want) {
		t.Errorf("quarantined: %+v", quarantine.Files)
	}
}

func TestOutputsAreSortedAndHaveNoPartitionColumns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `"sortBy": ["action", "id"], "compaction": {"minFiles": 4}`)
	w.commit(w.storeSamples(3, 1, 0, 2)...)
	w.start()
	output := w.awaitOutput()
	ids, descents := w.ids(output), 0
	for i := 1; i < len(ids); i++ {
		if ids[i] < ids[i-1] {
			descents++
		}
	}
	if descents != 4 { // between the five actions
		t.Errorf("the ids fall %d times: %v", descents, ids)
	}
	reader, err := file.NewParquetReader(bytes.NewReader(w.read(output)))
	weirtest.Must(w.t, err)
	if columns := reader.MetaData().Schema; columns.ColumnIndexByName("k") >= 0 || columns.ColumnIndexByName("later") < 0 {
		t.Errorf("the output's schema is %v", columns)
	}
}

func TestAColumnUnderAnotherNameIsFoundByItsID(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `"compaction": {"minFiles": 4}`)
	storeAs := func(name string) api.File {
		var data bytes.Buffer
		row := append(packed.AppendInteger(packed.AppendMember(nil, 0), 3*rowsPerFile), packed.End)
		_, err := write.Rows(&data, schema.Schema{{ID: 1, Name: name, Type: schema.Named("long")}}, table.Zstd, [][]byte{row})
		weirtest.Must(t, err)
		return w.store("k=1/"+objectkey.RowFile(w.env.Table(tableName).ID, "a"), data.Bytes(), 1)
	}
	w.commit(append(w.storeSamples(0, 1, 2), storeAs("id"))...)
	storeAs("nr") // intake would refuse this one
	w.start()
	if ids := w.ids(w.awaitOutput()); !slices.Equal(slices.Sorted(slices.Values(ids)), countTo(3*rowsPerFile+1)) {
		t.Errorf("the output has the ids %v", ids)
	}
}

func TestShutdownReleasesTheJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `"compaction": {"minFiles": 4, "maxAttempts": 1}`)
	upload := w.holdUpload()
	w.commit(w.storeSamples(0, 1, 2, 3)...)
	stop := w.start()
	<-upload.reached
	stop()
	if job := w.job(); job.State != "queued" || outcomes(job) != "released" {
		t.Errorf("the job is %+v", job)
	}
}

func TestALostLeaseStopsTheWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `"compaction": {"minFiles": 4, "leaseSeconds": 3}`)
	upload := w.holdUpload()
	inputs := w.storeSamples(0, 1, 2, 3, 4)
	w.commit(inputs...)
	w.start()
	<-upload.reached
	_, err := w.conn.CommitAndWait(t.Context(), tableName, api.Commit{Remove: []string{inputs[4].Path}})
	weirtest.Must(w.t, err)
	<-upload.abandoned
	if output := w.awaitOutput(); output.Rows != 4*rowsPerFile {
		t.Errorf("the next job's output is %+v", output)
	}
}

func TestHeartbeatsKeepASlowJobAlive(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `"compaction": {"minFiles": 4, "leaseSeconds": 3}`)
	upload := w.holdUpload()
	var beats atomic.Int64
	w.beforeCall = func(req *http.Request) {
		if strings.HasSuffix(req.URL.Path, "/heartbeat") && beats.Add(1) == 4 { // more than a lease
			close(upload.release)
		}
	}
	w.commit(w.storeSamples(0, 1, 2, 3)...)
	w.start()
	w.awaitOutput()
	if job := w.job(); outcomes(job) != "committed" {
		t.Errorf("the job is %+v", job)
	}
}

func TestAnOutageOfTheObjectStoreCostsNoAttempt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `"compaction": {"minFiles": 4, "maxAttempts": 1}`)
	var releases atomic.Int64
	w.beforeCall = func(req *http.Request) {
		if strings.HasSuffix(req.URL.Path, "/fail") {
			releases.Add(1)
		}
	}
	w.intercept = func(reply http.ResponseWriter, _ *http.Request) bool {
		down := releases.Load() < 2
		if down {
			reply.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	}
	w.commit(w.storeSamples(0, 1, 2, 3)...)
	w.start()
	w.awaitOutput()
	if job := w.job(); outcomes(job) != "released released committed" {
		t.Errorf("the job is %+v", job)
	}
}

func TestAServerRestartIsRiddenOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `"compaction": {"minFiles": 4}`)
	upload := w.holdUpload()
	var sends atomic.Int64
	resent := make(chan struct{})
	w.beforeCall = func(req *http.Request) {
		if strings.HasSuffix(req.URL.Path, "/complete") && sends.Add(1) == 2 {
			close(resent)
		}
	}
	w.commit(w.storeSamples(0, 1, 2, 3)...)
	w.start()
	<-upload.reached
	w.server.Stop()
	close(upload.release)
	<-resent
	w.server.Restart()
	w.awaitOutput()
	if job := w.job(); outcomes(job) != "committed" {
		t.Errorf("the job is %+v", job)
	}

	w.server.Restart() // now while the compactor waits for a job
	w.commit(w.storeSamples(4, 5, 6, 7)...)
	w.awaitOutput()
}

func outcomes(job api.Job) string {
	var all []string
	for _, attempt := range job.Attempts {
		all = append(all, attempt.Outcome)
	}
	return strings.Join(all, " ")
}

func countTo(n int64) (ids []int64) {
	for id := range n {
		ids = append(ids, id)
	}
	return ids
}
