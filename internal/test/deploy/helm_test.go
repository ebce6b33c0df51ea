package deploy

import (
	"errors"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

type probe struct {
	HTTPGet struct{ Path string } `yaml:"httpGet"`
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct {
			SecretKeyRef struct{ Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Template struct {
			Spec struct{ Containers []container }
		}
	}
}

// render returns the chart's objects as KIND/NAME, and the containers by their deployments' names.
func render(t *testing.T, values string) (objects []string, containers map[string]container) {
	chart, file := deployPath("helm/weir"), proctest.WriteFile(t, "values.yaml", values)
	run(t, "helm", "helm", "lint", "--strict", chart, "--values", file)
	decoder := yaml.NewDecoder(strings.NewReader(run(t, "helm", "helm", "template", "weir", chart, "--values", file)))
	containers = map[string]container{}
	for {
		var m manifest
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			return objects, containers
		}
		weirtest.Must(t, err)
		objects = append(objects, m.Kind+"/"+m.Metadata.Name)
		if m.Kind == "Deployment" {
			containers[m.Metadata.Name] = m.Spec.Template.Spec.Containers[0]
		}
	}
}

func TestWeirRunsAsTheChartRendersIt(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	stores, addr := env.Config.StoreConfig, proctest.FreeAddr(t)
	_, port, err := net.SplitHostPort(addr)
	weirtest.Must(t, err)
	brokers := kafkaWithARecord(t)
	objects, containers := render(t, `
s3: {endpoint: "`+stores.S3.Endpoint+`", region: `+stores.S3.Region+`, bucket: `+stores.Bucket+`}
server: {port: `+port+`, args: [--max-wait=20s]}
groups: {large: {concurrency: 1, maxReplicas: 5}}
consumer: {brokers: ["`+brokers+`"]}
consumers: {clicks: {table: clicks, topic: clicks, args: [--metadata, --metrics-listen=127.0.0.1:0]}}`)
	weirtest.Equal(t, "objects", objects, []string{
		"PodDisruptionBudget/weir", "Service/weir", "Deployment/weir-compactor-default", "Deployment/weir-compactor-large",
		"Deployment/weir-consumer-clicks", "Deployment/weir", "HorizontalPodAutoscaler/weir-compactor-large",
	})
	weirtest.Equal(t, "a group's own settings", containers["weir-compactor-large"].Args, []string{"compactor", "--group=large", "--concurrency=1"})

	const admin, compactor = "admin-token-0123456789", "compactor-token-0123456789"
	secret := map[string]string{
		"postgres-url": stores.PostgresURL, "redis-url": stores.RedisURL, "compactor-token": compactor, "token": admin,
		"s3-access-key": stores.S3.AccessKey, "s3-secret-key": stores.S3.SecretKey,
	}
	tokens := proctest.WriteFile(t, "tokens", "admin "+admin+"\ncompactor "+compactor+"\n")
	// This stands in for the pod's network, the Service's name and the mounted Secret.
	cluster := strings.NewReplacer("0.0.0.0:", "127.0.0.1:", "//weir:", "//127.0.0.1:", "/etc/weir", filepath.Dir(tokens))
	start := func(name, addr string) *proctest.Process {
		command := proctest.Current.Command(t, stores, containers[name].Args...)
		command.Addr, command.Env = addr, nil
		for _, variable := range containers[name].Env {
			command.Env = append(command.Env, variable.Name+"="+cluster.Replace(variable.Value)+secret[variable.ValueFrom.SecretKeyRef.Key])
		}
		return proctest.Run(t, name, command)
	}

	url := start("weir", addr).URL()
	for _, p := range []probe{containers["weir"].Startup, containers["weir"].Liveness, containers["weir"].Readiness} {
		weirtest.Eventually(t, p.HTTPGet.Path+" passes", func() bool { return env.Client(url, "").Do("GET "+p.HTTPGet.Path, "").Status == http.StatusOK })
	}
	env.Client(url, "").Do("GET /tables", "").Want(http.StatusUnauthorized)
	start("weir-compactor-default", "")
	doTheMainJob(env, env.Client(url, admin))
	start("weir-consumer-clicks", "")
	weirtest.Eventually(t, "the record has landed", func() bool {
		return strings.Contains(string(env.Client(url, admin).Do("GET /tables/clicks", "").Body), `"rows":1,`)
	})
}

func kafkaWithARecord(t *testing.T) (addr string) {
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "clicks"))
	weirtest.Must(t, err)
	t.Cleanup(kafka.Close)
	producer, err := kgo.NewClient(kgo.SeedBrokers(kafka.ListenAddrs()...), kgo.DefaultProduceTopic("clicks"))
	weirtest.Must(t, err)
	defer producer.Close()
	weirtest.Must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"id": 1}`)).FirstErr())
	return kafka.ListenAddrs()[0]
}
