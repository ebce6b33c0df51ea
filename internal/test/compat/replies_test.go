package compat

import (
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestTheSameSessionOnBothVersions(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		old, current := startReleased(t, release), startCurrent(t)
		// Both must give the statuses that the session names.
		before, after := session(old), session(current)

		t.Run("replies", func(t *testing.T) {
			for i, first := range before {
				was, is := first.reply, after[i].reply
				losses := slices.Concat(lostHeaders(was.Header, is.Header), lostMembers(t, was.Body, is.Body, isCodeOrSetting))
				for _, loss := range losses {
					t.Errorf("%s %.100s: %s", first.request, first.body, loss)
				}
			}
		})
		t.Run("metrics", func(t *testing.T) {
			released := metricNames(old.Do("GET /metrics", "").Body)
			weirtest.WantWords(t, strings.Join(released, "\n"), "the histogram weir_commit_seconds", "the label table of weir_files")
			released = slices.DeleteFunc(released, func(name string) bool { return strings.HasSuffix(name, " weir_upgrade_under_way") })
			wantNoneLost(t, released, metricNames(current.Do("GET /metrics", "").Body))
		})
		t.Run("every operation is called", func(t *testing.T) { wantEveryOperation(t, before) })
	})
}

var codeOrSetting = regexp.MustCompile(
	`/(code|status|state|kind|outcome|type|group|verifyFiles|\w+Seconds)$|/(batching|compaction|throttle|retention|stages)/\w+$`)

// isCodeOrSetting finds the values that programs rely on, and that are the same in every installation.
func isCodeOrSetting(at jsontext.Pointer) bool {
	return codeOrSetting.MatchString(string(at)) && at.LastToken() != "oldestQueuedSeconds"
}

func lostHeaders(old, current http.Header) (losses []string) {
	if old.Get("Content-Type") != current.Get("Content-Type") {
		losses = append(losses, "the Content-Type is no longer "+old.Get("Content-Type"))
	}
	for _, name := range []string{"Location", "Retry-After"} {
		if old.Get(name) != "" && current.Get(name) == "" {
			losses = append(losses, "the header "+name+" is gone")
		}
	}
	return losses
}

var (
	metricType   = regexp.MustCompile(`(?m)^# TYPE (\S+) (\w+)$`)
	metricSeries = regexp.MustCompile(`(?m)^(\w+)\{(.*)\} `)
	metricLabel  = regexp.MustCompile(`(\w+)="[^"]*"`)
)

// metricNames lists the metrics of a scrape, with their types and the names of their labels.
func metricNames(scrape []byte) (names []string) {
	for _, match := range metricType.FindAllStringSubmatch(string(scrape), -1) {
		names = append(names, "the "+match[2]+" "+match[1])
	}
	for _, series := range metricSeries.FindAllStringSubmatch(string(scrape), -1) {
		for _, label := range metricLabel.FindAllStringSubmatch(series[2], -1) {
			names = append(names, "the label "+label[1]+" of "+series[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// wantEveryOperation makes the session grow with each release.
func wantEveryOperation(t *testing.T, exchanges []exchange) {
	spec, err := openapi3.NewLoader().LoadFromFile(filepath.Join(proctest.FirstRelease.Root(t), "openapi.yaml"))
	weirtest.Must(t, err)
	spec.Paths.Delete("/metrics") // it is not JSON, and has its own test
	var requests []string
	for _, e := range exchanges {
		requests = append(requests, e.request)
	}
	weirtest.WantEveryOperation(t, spec, requests)
}
