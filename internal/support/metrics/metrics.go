// Package metrics names everything that Weir measures.
//
// Counters and histograms carry only labels from fixed sets. Gauges by table or group show only the largest values, so
// the number of series is bounded however many tables there are.
package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/erasing"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/rules/throttle"
)

var (
	secondsBuckets = prometheus.ExponentialBuckets(0.001, 2, 20)
	countBuckets   = prometheus.ExponentialBuckets(1, 2, 15)
	bytesBuckets   = prometheus.ExponentialBuckets(256, 4, 10)
)

// Metrics are one replica's instruments.
type Metrics struct {
	// Registry lacks the gauges of tables; see Gatherer.
	Registry *prometheus.Registry
	tables   func() []throttle.Status

	Requests                      *prometheus.CounterVec
	BatchCommits, BatchBytes      prometheus.Histogram
	CommitSeconds, HeldSeconds    prometheus.Histogram
	PickupSeconds                 prometheus.Histogram
	Verdicts, Refusals            *prometheus.CounterVec
	JobsPlanned, Attempts, Leases *prometheus.CounterVec
	RescuedValues, AddedColumns   prometheus.Counter
	DeadLetters, VendedKeys       prometheus.Counter
	Erasures                      *prometheus.CounterVec
	Undos, TransactionObjects     *prometheus.CounterVec
	CommitURLFailures             prometheus.Counter
	UnboundedFiles, ClientOrphans prometheus.Counter
	RowsObjects                   prometheus.Counter
	Rows, RowFiles, RowFileBytes  prometheus.Counter
	RowBytes, RowRefusals         *prometheus.CounterVec
	SealedLayers                  prometheus.Gauge
	ParkedPolls, BodyBytes        prometheus.Gauge
	Flush, RowWrite               Work
	Publish, Checkpoint, Cleanup  Work
	Fold, Iceberg, FileCheck      Work
	Resolve                       Work
	DeletedRows                   prometheus.Counter
	KeyIndexBytes                 prometheus.Gauge
}

// Work measures the runs of one kind of background work.
type Work struct {
	runs    *prometheus.CounterVec
	seconds prometheus.Histogram
}

// Observe counts a run that began at start and has just ended.
func (w Work) Observe(start time.Time, err error) {
	w.runs.WithLabelValues(strconv.FormatBool(err == nil)).Inc()
	w.seconds.Observe(time.Since(start).Seconds())
}

// New makes the instruments in a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto := promauto.With(registry)
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return auto.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	counter := func(name, help string) prometheus.Counter {
		return auto.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	// Known values start at zero, so that an alert sees their first rise.
	counters := func(name, help, label string, known ...string) *prometheus.CounterVec {
		vec := auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range known {
			vec.WithLabelValues(value)
		}
		return vec
	}
	work := func(name, what string) Work {
		return Work{
			runs:    counters("weir_"+name+"_runs_total", "Runs of "+what+".", "success", "true", "false"),
			seconds: histogram("weir_"+name+"_seconds", "Duration of "+what+".", secondsBuckets),
		}
	}
	return &Metrics{
		Registry:           registry,
		Requests:           counters("weir_requests_total", "HTTP replies by status.", "status", "200", "429", "503"),
		BatchCommits:       histogram("weir_batch_commits", "Commits in a flushed batch.", countBuckets),
		BatchBytes:         histogram("weir_batch_bytes", "Size of a flushed batch's transaction object.", bytesBuckets),
		CommitSeconds:      histogram("weir_commit_seconds", "Time from a request's intake to its last verdict.", secondsBuckets),
		HeldSeconds:        histogram("weir_held_seconds", "Time for which the throttle held a request.", secondsBuckets),
		PickupSeconds:      histogram("weir_job_pickup_seconds", "Time from a job's queueing to its lease.", secondsBuckets),
		Verdicts:           counters("weir_verdicts_total", "New verdicts: committed, or the rejection's code.", "code", string(txlog.Committed)),
		Refusals:           counters("weir_refusals_total", "Commits that were not queued.", "code", string(fault.Throttled), string(fault.QueueFull)),
		Leases:             counters("weir_jobs_leases_total", "Jobs leased.", "group", "default"),
		JobsPlanned:        counters("weir_jobs_planned_total", "Jobs planned.", "kind", string(table.System)),
		Attempts:           counters("weir_job_attempts_total", "Attempts that ended.", "outcome", string(compaction.AttemptCommitted), string(compaction.AttemptFailed)),
		DeadLetters:        counter("weir_dead_letters_total", "Commits that could not be applied, and objects that were set aside."),
		TransactionObjects: counters("weir_transaction_objects_total", "Transaction objects written.", "shared", "true", "false"),
		VendedKeys:         counter("weir_vended_keys_total", "Short-lived keys handed out."),
		Undos:              counters("weir_undos_total", "Restores and reverts.", "status", string(txlog.Committed), string(txlog.Rejected)),
		Erasures:           counters("weir_erasures_total", "Erasures that have reached a state.", "state", string(erasing.Running), string(erasing.Hidden), string(erasing.Erased), string(erasing.Failed)),
		CommitURLFailures:  counter("weir_commit_url_failures_total", "Calls of the commit URL that failed, so that this replica committed by itself."),
		UnboundedFiles:     counter("weir_unbounded_files_total", "Files whose bounds Weir has had to leave out."),
		ClientOrphans:      counter("weir_catalog_orphans_total", "Objects that the catalog's clients wrote and never committed."),
		Rows:               counter("weir_rows_total", "Rows that were sent as rows and committed."),
		RowBytes:           counters("weir_row_bytes_total", "Bytes of valid requests of rows, as they were sent.", "format", "json", "csv", "arrow"),
		RescuedValues:      counter("weir_rescued_values_total", "Values of events that did not fit their tables, and are kept in _rescued."),
		AddedColumns:       counter("weir_added_columns_total", "Fields of rows and events that have become columns."),
		RowRefusals:        counters("weir_row_refusals_total", "Requests of rows that were not queued.", "code", string(fault.InvalidRow), string(fault.TooLarge)),
		RowsObjects:        counter("weir_rows_objects_total", "Objects in which committed rows wait to become files."),
		RowFiles:           counter("weir_row_files_total", "Files written for rows."),
		RowFileBytes:       counter("weir_row_file_bytes_total", "Bytes of the files written for rows."),
		SealedLayers:       auto.NewGauge(prometheus.GaugeOpts{Name: "weir_stage_sealed_layers", Help: "Layers of all stages that wait for a fold to end."}),
		ParkedPolls:        auto.NewGauge(prometheus.GaugeOpts{Name: "weir_parked_polls", Help: "Requests that wait for a job."}),
		BodyBytes:          auto.NewGauge(prometheus.GaugeOpts{Name: "weir_body_bytes", Help: "Bytes of request bodies in flight."}),
		Flush:              work("flush", "flushing a batch: its object and the commit operation"),
		RowWrite:           work("row_write", "writing committed rows as files"),
		Publish:            work("publish", "publishing to a Delta log"),
		Checkpoint:         work("snapshot", "writing a table's snapshot"),
		Cleanup:            work("cleanup", "cleaning up a table"),
		Iceberg:            work("iceberg", "writing a table's Iceberg metadata"),
		Fold:               work("fold", "folding a stage"),
		FileCheck:          work("file_check", "checking a file at intake"),
		Resolve:            work("delete", "finding the rows that a commit deletes, and committing it"),
		DeletedRows:        counter("weir_deleted_rows_total", "Rows put into deletion vectors: deleted, or replaced by key."),
		KeyIndexBytes:      auto.NewGauge(prometheus.GaugeOpts{Name: "weir_key_index_bytes", Help: "Size of the key indexes that this replica holds, mostly in its temporary folder."}),
	}
}

// Changed counts what a committed change did.
func (m *Metrics) Changed(s *tablestate.State) {
	committed := 0
	var rows int64
	for _, id := range s.Changes.Verdicts {
		rejection := s.Verdicts[id].Rejection
		if rejection != nil {
			m.Verdicts.WithLabelValues(string(rejection.Code)).Inc()
		} else {
			committed++
			rows += s.Verdicts[id].Rows
		}
	}
	m.Verdicts.WithLabelValues(string(txlog.Committed)).Add(float64(committed))
	m.Rows.Add(float64(rows))
	m.RescuedValues.Add(float64(s.Changes.RescuedValues))
	m.DeadLetters.Add(float64(s.Changes.EventLetters))
	for _, kind := range s.Changes.NewJobs {
		m.JobsPlanned.WithLabelValues(string(kind)).Inc()
	}
	for _, attempt := range s.Changes.Ended {
		m.Attempts.WithLabelValues(string(attempt.Outcome)).Inc()
	}
}
