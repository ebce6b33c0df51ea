package metrics

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/throttle"
)

// maxSeries bounds each gauge by table or by group.
const maxSeries = 100

type tableGauge struct {
	desc  *prometheus.Desc
	value func(throttle.Status) float64
}

func byTable(name, help string, value func(throttle.Status) float64) tableGauge {
	return tableGauge{prometheus.NewDesc(name, help, []string{"table"}, nil), value}
}

var (
	gateLevels  = map[throttle.Gate]float64{throttle.GateOpen: 0, throttle.GateSlow: 1, throttle.GateStopped: 2}
	tableGauges = []tableGauge{
		byTable("weir_files", "Live files.", func(s throttle.Status) float64 { return float64(s.Files) }),
		byTable("weir_backlog_files", "Small files that await compaction.", func(s throttle.Status) float64 { return float64(s.Backlog) }),
		byTable("weir_admission", "0 open, 1 slow, 2 stopped.", func(s throttle.Status) float64 { return gateLevels[s.Gate] }),
		byTable("weir_queue_commits", "Commits accepted but not flushed.", func(s throttle.Status) float64 { return float64(s.Queued) }),
		byTable("weir_queue_oldest_seconds", "Age of the oldest queued commit.", func(s throttle.Status) float64 { return s.OldestQueued.Seconds() }),
		byTable("weir_unwritten_rows", "Rows that are committed but not in files yet.", func(s throttle.Status) float64 { return float64(s.Unwritten.Rows) }),
		byTable("weir_unwritten_oldest_seconds", "Age of the oldest row that is not in a file yet.", func(s throttle.Status) float64 { return s.OldestUnwritten.Seconds() }),
		byTable("weir_jobs_parked", "Jobs that failed too often.", func(s throttle.Status) float64 { return float64(s.ParkedJobs) }),
		byTable("weir_quarantined_files", "Live files that a compactor could not read.", func(s throttle.Status) float64 { return float64(s.Quarantined) }),
		byTable("weir_failing_work", "Kinds of background work that fail.", func(s throttle.Status) float64 { return float64(len(s.WorkErrors)) }),
		byTable("weir_publish_lag_versions", "Versions that the Delta log does not show yet.", func(s throttle.Status) float64 { return float64(s.Unpublished()) }),
	}
	tablesDesc = prometheus.NewDesc("weir_tables", "Tables by admission.", []string{"admission"}, nil)
	queuedDesc = prometheus.NewDesc("weir_jobs_queued", "Jobs that wait for a compactor.", []string{"group"}, nil)
)

// WatchTables has every scrape call status, which must not wait for a store.
func (m *Metrics) WatchTables(status func() []throttle.Status) { m.tables = status }

// Gatherer gathers all metrics, but of tables only those that a caller sees.
func (m *Metrics) Gatherer(sees func(tableName string) bool) prometheus.Gatherer {
	own := prometheus.NewRegistry()
	own.MustRegister(collectTables(slices.DeleteFunc(m.tables(), func(s throttle.Status) bool { return !sees(s.Name) })))
	return prometheus.Gatherers{m.Registry, own}
}

func collectTables(tables []throttle.Status) prometheus.CollectorFunc {
	return func(out chan<- prometheus.Metric) {
		for _, gauge := range tableGauges {
			values := make(map[string]float64, len(tables))
			for _, s := range tables {
				values[s.Name] = gauge.value(s)
			}
			emitLargest(out, gauge.desc, values)
		}
		gates := map[string]float64{string(throttle.GateOpen): 0, string(throttle.GateSlow): 0, string(throttle.GateStopped): 0}
		queued := map[string]float64{table.DefaultGroup: 0}
		for _, s := range tables {
			gates[string(s.Gate)]++
			for _, group := range s.Compaction.Groups {
				queued[group.Name] += float64(s.QueuedJobs[group.Name].Total())
			}
		}
		emitLargest(out, tablesDesc, gates)
		emitLargest(out, queuedDesc, queued)
	}
}

func emitLargest(out chan<- prometheus.Metric, desc *prometheus.Desc, values map[string]float64) {
	type sample struct {
		label string
		value float64
	}
	samples := make([]sample, 0, len(values))
	for label, value := range values {
		samples = append(samples, sample{label, value})
	}
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Or(cmp.Compare(b.value, a.value), cmp.Compare(a.label, b.label)) })
	for _, s := range samples[:min(len(samples), maxSeries)] {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, s.value, s.label)
	}
}
