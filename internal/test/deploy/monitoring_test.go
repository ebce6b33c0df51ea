package deploy

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/weirtest"
)

var metricName = regexp.MustCompile(`\b(weir|go|process)_[a-z0-9_]+`)

func deployFile(t *testing.T, name string) []byte {
	data, err := os.ReadFile(deployPath(name))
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
