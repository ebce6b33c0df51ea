package deploy

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

type rule struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

func alertRules(t *testing.T) []rule {
	var file struct{ Groups []struct{ Rules []rule } }
	weirtest.Must(t, yaml.Unmarshal(deployFile(t, "alerts.yml"), &file))
	weirtest.Equal(t, "groups", len(file.Groups), 1)
	return file.Groups[0].Rules
}

func TestEveryAlertSaysWhatToDo(t *testing.T) {
	for _, rule := range alertRules(t) {
		if rule.Expr == "" || rule.Labels["severity"] == "" || rule.Annotations["summary"] == "" || rule.Annotations["action"] == "" {
			t.Errorf("%s needs an expression, a severity, a summary and an action", rule.Alert)
		}
	}
}

// series maps a series to its values, one a minute, in promtool's notation.
type series map[string]string

// troubles has, for each alert, series on which it must fire and series that come close but on which it must not.
var troubles = map[string]struct{ fires, quiet series }{
	"WeirDown": {
		series{`up{job="weir", instance="a"}`: "0x90"},
		series{`up{job="weir", instance="a"}`: "0x90", `up{job="weir", instance="b"}`: "1x90"},
	},
	"WeirUnavailable": {
		series{`weir_requests_total{status="503"}`: "0+10x90", `weir_requests_total{status="200"}`: "0+100x90"},
		series{`weir_requests_total{status="503"}`: "0+1x90", `weir_requests_total{status="200"}`: "0+100x90"},
	},
	"WeirQueueStuck":     {series{`weir_queue_oldest_seconds{table="t"}`: "0+60x90"}, series{`weir_queue_oldest_seconds{table="t"}`: "30x90"}},
	"WeirRowsUnwritten":  {series{`weir_unwritten_oldest_seconds{table="t"}`: "0+60x90"}, series{`weir_unwritten_oldest_seconds{table="t"}`: "60x90"}},
	"WeirWritersStopped": {series{`weir_admission{table="t"}`: "2x90"}, series{`weir_admission{table="t"}`: "1x90"}},
	"WeirWritersSlowed":  {series{`weir_admission{table="t"}`: "1x90"}, series{`weir_admission{table="t"}`: "0x80 1x10"}},
	"WeirQueueFull": {
		series{`weir_refusals_total{code="queue_full"}`: "0+1x90"},
		series{`weir_refusals_total{code="queue_full"}`: "7x90", `weir_refusals_total{code="throttled"}`: "0+1x90"},
	},
	"WeirCommitsSlow": {
		series{`weir_commit_seconds_bucket{le="5"}`: "0+90x90", `weir_commit_seconds_bucket{le="10"}`: "0+100x90", `weir_commit_seconds_bucket{le="+Inf"}`: "0+100x90"},
		series{`weir_commit_seconds_bucket{le="5"}`: "0+100x90", `weir_commit_seconds_bucket{le="10"}`: "0+100x90", `weir_commit_seconds_bucket{le="+Inf"}`: "0+100x90"},
	},
	"WeirJobsNotTaken": {
		series{`weir_jobs_queued{group="large"}`: "3x90", `weir_jobs_leases_total{group="default"}`: "0+5x90"},
		series{`weir_jobs_queued{group="large"}`: "3x90", `weir_jobs_leases_total{group="large"}`: "0+5x90"},
	},
	"WeirJobsParked":            {series{`weir_jobs_parked{table="t"}`: "1x90"}, series{`weir_jobs_parked{table="t"}`: "0x85 1x5"}},
	"WeirFilesQuarantined":      {series{`weir_quarantined_files{table="t"}`: "12x90"}, series{`weir_quarantined_files{table="t"}`: "12x80 0x10"}},
	"WeirBackgroundWorkFailing": {series{`weir_failing_work{table="t"}`: "1x90"}, series{`weir_failing_work{table="t"}`: "0x85 1x5"}},
	"WeirDeltaLogStuck": {
		series{`weir_publish_lag_versions{table="t"}`: "1+1x90", `weir_publish_runs_total{success="true"}`: "9x90"},
		series{`weir_publish_lag_versions{table="t"}`: "1x90", `weir_publish_runs_total{success="true"}`: "0+60x90"},
	},
	"WeirDeadLetters": {series{`weir_dead_letters_total`: "0x80 1x10"}, series{`weir_dead_letters_total`: "0x5 1x85"}},
}

func TestEveryAlertFiresOnItsTroubleAlone(t *testing.T) {
	t.Parallel()
	tests := fmt.Sprintf("rule_files: [%q]\ntests:\n", deployPath("alerts.yml"))
	for _, rule := range alertRules(t) {
		trouble, ok := troubles[rule.Alert]
		weirtest.Equal(t, rule.Alert+" has a test", ok, true)
		for firing, input := range []series{trouble.quiet, trouble.fires} {
			tests += "- interval: 1m\n  input_series:\n"
			for name, values := range input {
				tests += fmt.Sprintf("  - {series: %q, values: %q}\n", name, values)
			}
			count := fmt.Sprintf(`count(ALERTS{alertname=%q, alertstate="firing"}) or vector(0)`, rule.Alert)
			tests += fmt.Sprintf("  promql_expr_test: [{expr: %q, eval_time: 90m, exp_samples: [{labels: '{}', value: %d}]}]\n", count, firing)
		}
	}
	run(t, "prometheus", "promtool", "test", "rules", proctest.WriteFile(t, "tests.yml", tests))
}

func TestPrometheusLoadsTheRulesAndSeesQuarantine(t *testing.T) {
	t.Parallel()
	replica := weirtest.New(t).Start()
	replica.Create("t", `{}`)
	replica.Add("t", "missing", 10)
	replica.Compactor()
	config := proctest.WriteFile(t, "prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: weir, static_configs: [{targets: [%q]}]}]`, deployPath("alerts.yml"), strings.TrimPrefix(replica.URL, "http://")))
	addr := proctest.FreeAddr(t)
	prometheus := proctest.Run(t, "prometheus", localstack.Command{
		Path: weirtest.Tool(t, "prometheus", "prometheus"), Addr: addr, Ready: localstack.HTTPProbe("/-/ready"),
		Args: []string{"--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", addr},
	})
	ask := func(path string) string {
		reply, err := http.Get(prometheus.URL() + path)
		weirtest.Must(t, err)
		defer func() { _ = reply.Body.Close() }()
		body, err := io.ReadAll(reply.Body)
		weirtest.Must(t, err)
		return string(body)
	}
	weirtest.Eventually(t, "the alert on quarantine is the only one", func() bool {
		alerts := ask("/api/v1/alerts")
		return strings.Contains(alerts, "Table t has 10 files") && strings.Count(alerts, "alertname") == 1
	})
	loaded := ask("/api/v1/rules")
	weirtest.Equal(t, "healthy rules", strings.Count(loaded, `"health":"ok"`), len(alertRules(t)))
	weirtest.Equal(t, "a rule is missing", slices.ContainsFunc(alertRules(t), func(r rule) bool { return !strings.Contains(loaded, r.Alert) }), false)
}
