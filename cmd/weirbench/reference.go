package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/lightclient"
)

// This file compares the catalog with Iceberg's reference: its REST adapter over its JDBC catalog, on the same Postgres and MinIO.

const (
	javaClients     = 64
	referenceRoute  = "/v1/namespaces/default"
	unverifiedTable = `{"verifyFiles": false, "schema": [{"name": "id", "type": "long"}]}`
)

// catalogs takes Jetty and Postgres's driver from the jars of Kafka Connect.
func catalogs() rig.Java {
	return rig.Java{Source: catalogsProgram, Jars: []string{"catalog", "connect"}}
}

func (b *bench) javaCommits(ctx context.Context) ([]report.Row, error) {
	race := func(ctx context.Context, site *rig.Site, uri string) (sample, error) {
		seconds := strconv.Itoa(pick(b, 20, 2)) // as long again lets Java compile its code
		rates, err := rig.RunJava[peerRates](ctx, site, catalogs(), "race", uri, strconv.Itoa(pick(b, javaClients, 2)), seconds, seconds)
		return sample{rate: rates.Rate, failures: rates.Failures}, err
	}
	var weir, reference sample
	err := b.compare(ctx,
		trial{"weir", &weir, b.onServer(func(ctx context.Context, s *rig.Server) (result sample, err error) {
			if err := s.CreateTables(ctx, unverifiedTable, events); err != nil {
				return sample{}, err
			}
			err = s.Profile(ctx, b.label, 30*time.Second, func() (err error) {
				result, err = race(ctx, s.Site, s.URL()+"/iceberg")
				return err
			})
			return result, err
		})},
		trial{"reference", &reference, func(ctx context.Context) (result sample, err error) {
			err = b.rig.WithSite(ctx, func(site *rig.Site) error {
				uri, err := site.ServeJava(ctx, catalogs(), referenceRoute)
				if err != nil {
					return err
				}
				result, err = race(ctx, site, uri)
				return err
			})
			return result, err
		}},
	)
	describe := func(s sample) string {
		return fmt.Sprintf("%s commits/s, and %s/s give up", report.Number(s.rate), report.Number(s.failures))
	}
	return []report.Row{
		{Work: "64 Java clients on the reference catalog", Measured: describe(reference)},
		report.AtLeast("The same on Weir", describe(weir), weir.rate/reference.rate, 10, "the reference"),
	}, err
}

func (b *bench) loads(ctx context.Context) (rows []report.Row, err error) {
	for _, snapshots := range []int{10, pick(b, 10_000, 20)} {
		var weir, reference sample
		err := b.rig.WithServer(ctx, func(s *rig.Server) error {
			if _, err := b.lightCrowd(snapshots)(ctx, s); err != nil {
				return err
			}
			uri, err := b.copyToReference(ctx, s)
			if err != nil {
				return err
			}
			return b.compare(ctx,
				trial{"weir", &weir, b.timeLoads(s.URL() + lightclient.Route(events))},
				trial{"reference", &reference, b.timeLoads(uri + referenceRoute + "/tables/" + events)},
			)
		})
		if err != nil {
			return nil, err
		}
		measured := fmt.Sprintf("%s against %s, for %s KB", report.Millis(weir.seconds), report.Millis(reference.seconds), report.Number(weir.bytes/1000))
		rows = append(rows, report.AtMost(report.Count(snapshots)+" snapshots", measured, weir.seconds/reference.seconds, 0.5, "the reference's time"))
	}
	return rows, nil
}

// copyToReference starts that catalog, and registers the server's metadata of the events table with it.
func (b *bench) copyToReference(ctx context.Context, s *rig.Server) (uri string, err error) {
	answer, err := s.Do(ctx, http.MethodGet, lightclient.Route(events), "")
	if err != nil {
		return "", err
	}
	var loaded struct{ Metadata json.RawMessage }
	if err := json.Unmarshal(answer, &loaded); err != nil {
		return "", err
	}
	at := objectkey.Location{Bucket: s.Site.Bucket, Key: "reference/00000-copy.metadata.json"}
	if err := b.rig.Objects.Put(ctx, at, loaded.Metadata); err != nil {
		return "", err
	}
	if uri, err = s.Site.ServeJava(ctx, catalogs(), referenceRoute); err != nil {
		return "", err
	}
	body := fmt.Sprintf(`{"name": %q, "metadata-location": %q}`, events, at)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, uri+referenceRoute+"/register", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	_, err = rig.Send(request)
	return uri, err
}

// timeLoads fetches a table again and again. The median leaves out the loads during which Java compiles its code.
func (b *bench) timeLoads(url string) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		var seconds []float64
		var answer []byte
		for end := time.Now().Add(b.span()); err == nil && time.Now().Before(end); {
			start := time.Now()
			answer, err = rig.Send(request)
			seconds = append(seconds, time.Since(start).Seconds())
		}
		s := timings(seconds)
		s.bytes = float64(len(answer))
		return s, err
	}
}
