package consumer_test

import (
	"crypto/tls"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestTheCommandSpeaksTLSAndSASLAndLogsNoSecret(t *testing.T) {
	const password = "hush-0123456789"
	// This server lends the broker its certificate, and is a registry that refuses everyone.
	registry := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(registry.Close)
	s := newSite(t, 1, kfake.TLS(&tls.Config{Certificates: registry.TLS.Certificates}), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "ann", password), kfake.Superuser("SCRAM-SHA-256", "ann", password), kfake.Superuser("SCRAM-SHA-512", "ann", password))
	s.producer = s.client(kgo.DialTLSConfig(&tls.Config{RootCAs: registry.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}),
		kgo.SASL(plain.Auth{User: "ann", Pass: password}.AsMechanism()))
	authority := proctest.WriteFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Certificate().Raw})))
	consume := func(name, password string, flags ...string) *proctest.Process {
		command := proctest.Current.Command(t, s.env.Config.StoreConfig, append([]string{
			"consume", "t", "--url", s.URL, "--brokers", s.kafka.ListenAddrs()[0], "--topic", topic, "--sasl-user", "ann", "--log-level", "debug",
		}, flags...)...)
		command.Env = append(command.Env, "WEIR_SASL_PASSWORD="+password)
		process := proctest.Run(t, name, command)
		t.Cleanup(func() { weirtest.Equal(t, "lines with a secret", process.Logged("hush"), nil) })
		return process
	}
	for _, mechanism := range []string{"plain", "SCRAM-SHA-256", "scram-sha-512"} {
		s.produce(s.orders(1, 0)...)
		metrics := proctest.FreeAddr(t)
		process := consume(mechanism, password, "--sasl-mechanism", mechanism, "--kafka-ca", authority, "--metrics-listen", metrics)
		s.awaitIDs(span(1, s.lastID))
		weirtest.Eventually(t, "it has counted the record", func() bool {
			return strings.Contains(string(s.env.Client("http://"+metrics, "").Do("GET /metrics", "").Body), "weir_consumer_records_total 1")
		})
		process.Terminate()
	}

	s.produce(record(0, "\x00\x00\x00\x00\x01x"))
	withUser := strings.Replace(registry.URL, "//", "//ann:"+password+"@", 1)
	for words, process := range map[string]*proctest.Process{
		"certificate": consume("untrusting", password, "--sasl-mechanism", "plain", "--kafka-tls"),
		"SASL":        consume("mistaken", password+"x", "--sasl-mechanism", "scram-sha-256", "--kafka-ca", authority),
		"--kafka-tls": consume("unencrypted", password, "--sasl-mechanism", "plain"),
		"registry":    consume("refused", password, "--sasl-mechanism", "plain", "--kafka-ca", authority, "--format", "avro", "--registry", withUser),
	} {
		weirtest.Eventually(t, "it speaks of "+words, func() bool { return process.Logged(words) != nil })
	}
}
