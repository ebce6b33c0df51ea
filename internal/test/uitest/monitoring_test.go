package uitest

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/test/weirtest"
)

var metricName = regexp.MustCompile(`\b(weir|go|process)_[a-z0-9_]+`)

func deployFile(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join(weirtest.Root(), "docs", "deploy", name))
	weirtest.Must(t, err)
	return data
}

func TestMonitoringNamesOnlyRealMetrics(t *testing.T) {
	replica := weirtest.New(t).Start()
	replica.Create("events", `{}`)
	replica.Add("events", "a", 1)
	var scrape string
	weirtest.Eventually(t, "the table is in the metrics", func() bool {
		scrape = string(replica.Do("GET /metrics", "").Want(http.StatusOK).Body)
		return strings.Contains(scrape, `table="events"`)
	})
	for _, file := range []string{"grafana-dashboard.json", "alerts.yml"} {
		names := metricName.FindAllString(string(deployFile(t, file)), -1)
		weirtest.Equal(t, file+" names metrics", len(names) > 0, true)
		for _, name := range names {
			if !strings.Contains(scrape, "\n"+name+" ") && !strings.Contains(scrape, "\n"+name+"{") {
				t.Errorf("%s names %s, which /metrics lacks", file, name)
			}
		}
	}
}

func TestEveryAlertSaysWhatToDo(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr         string
				Labels, Annotations map[string]string
			}
		}
	}
	weirtest.Must(t, yaml.Unmarshal(deployFile(t, "alerts.yml"), &file))
	weirtest.Equal(t, "groups", len(file.Groups), 1)
	for _, rule := range file.Groups[0].Rules {
		if rule.Expr == "" || rule.Labels["severity"] == "" || rule.Annotations["summary"] == "" || rule.Annotations["action"] == "" {
			t.Errorf("%s needs an expression, a severity, a summary and an action", rule.Alert)
		}
	}
}
