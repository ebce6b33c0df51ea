package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/client/consumer"
)

// kafkaFlags say how to reach the brokers and their schema registry.
type kafkaFlags struct {
	brokers                   []string
	tls                       bool
	caFile, certFile, keyFile string
	mechanism, user, password string
	registry                  string
}

func (f *kafkaFlags) add(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.brokers, "brokers", nil, "HOST:PORT of one or more brokers, with commas between")
	flags.BoolVar(&f.tls, "kafka-tls", false, "reach the brokers by TLS; the next three flags imply it")
	flags.StringVar(&f.caFile, "kafka-ca", "", "a PEM file with more authorities to trust, for the brokers and the registry")
	flags.StringVar(&f.certFile, "kafka-cert", "", "a PEM file with this client's certificate")
	flags.StringVar(&f.keyFile, "kafka-key", "", "a PEM file with that certificate's key")
	flags.StringVar(&f.mechanism, "sasl-mechanism", "", "plain, scram-sha-256 or scram-sha-512")
	flags.StringVar(&f.user, "sasl-user", "", "the user for SASL")
	flags.StringVar(&f.password, "sasl-password", "", "the password for SASL; better give it as WEIR_SASL_PASSWORD")
	flags.StringVar(&f.registry, "registry", "", "the schema registry's URL, which may have USER:PASSWORD@")
}

// open returns a nil registry if none is given.
func (f *kafkaFlags) open() (options []kgo.Opt, registry *consumer.Registry, err error) {
	if len(f.brokers) == 0 {
		return nil, nil, errors.New("give --brokers")
	}
	options = []kgo.Opt{kgo.SeedBrokers(f.brokers...)}
	config, err := f.tlsConfig()
	if err != nil {
		return nil, nil, err
	}
	if f.tls || f.caFile+f.certFile != "" {
		options = append(options, kgo.DialTLSConfig(config))
	}
	if f.mechanism+f.user+f.password != "" {
		mechanism, err := f.sasl()
		if err != nil {
			return nil, nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	if f.registry != "" {
		registry, err = f.openRegistry(config)
	}
	return options, registry, err
}

func (f *kafkaFlags) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.caFile != "" {
		authorities, err := os.ReadFile(f.caFile)
		if err != nil {
			return nil, fmt.Errorf("--kafka-ca: %w", err)
		}
		system, _ := x509.SystemCertPool() // a container may have none
		config.RootCAs = cmp.Or(system, x509.NewCertPool())
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("--kafka-ca has no certificate in PEM")
		}
	}
	if f.certFile+f.keyFile != "" {
		certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return nil, fmt.Errorf("--kafka-cert and --kafka-key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

func (f *kafkaFlags) sasl() (sasl.Mechanism, error) {
	if f.user == "" || f.password == "" {
		return nil, errors.New("SASL needs --sasl-mechanism, --sasl-user and --sasl-password")
	}
	switch strings.ToLower(f.mechanism) {
	case "plain":
		return plain.Auth{User: f.user, Pass: f.password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: f.user, Pass: f.password}.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scram.Auth{User: f.user, Pass: f.password}.AsSha512Mechanism(), nil
	}
	return nil, errors.New("--sasl-mechanism must be plain, scram-sha-256 or scram-sha-512")
}

// openRegistry takes the password out of the URL, so that no error can show it.
func (f *kafkaFlags) openRegistry(config *tls.Config) (*consumer.Registry, error) {
	at, err := url.Parse(f.registry)
	if err != nil || at.Host == "" || at.Scheme != "http" && at.Scheme != "https" {
		return nil, errors.New("--registry must look like https://registry.example.com")
	}
	options := []sr.ClientOpt{sr.DialTLSConfig(config)}
	if at.User != nil {
		password, _ := at.User.Password()
		options = append(options, sr.BasicAuth(at.User.Username(), password))
		at.User = nil
	}
	return consumer.NewRegistry(slog.Default(), append(options, sr.URLs(strings.TrimSuffix(at.String(), "/")))...)
}
