package consumer

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/api"
)

// Metrics are a consumer's. Its Handler serves them to Prometheus.
type Metrics struct {
	http.Handler
	lag                                      *prometheus.GaugeVec
	records, rescued, deadLetters, conflicts prometheus.Counter
}

// NewMetrics starts them at zero.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return add.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &Metrics{
		Handler:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		lag:         add.NewGaugeVec(prometheus.GaugeOpts{Name: "weir_consumer_lag", Help: "Offsets by which the table is behind a partition of this consumer."}, []string{"partition"}),
		records:     counter("weir_consumer_records_total", "Records that have landed."),
		rescued:     counter("weir_consumer_rescued_values_total", "Values and bad records that are kept in _rescued."),
		deadLetters: counter("weir_consumer_dead_letters_total", "Records that could not be rows."),
		conflicts:   counter("weir_consumer_conflicts_total", "Requests whose records another consumer had landed first."),
	}
}

func (m *Metrics) count(records int, receipt api.Receipt) {
	m.records.Add(float64(records))
	m.rescued.Add(float64(*receipt.Rescued))
	m.deadLetters.Add(float64(*receipt.DeadLetters))
}
