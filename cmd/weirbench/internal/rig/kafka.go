package rig

import (
	"context"
	"errors"
	"os"

	"github.com/weir/weir/internal/dev/localkafka"
	"github.com/weir/weir/internal/dev/localstack"
)

// WithKafka calls use with a broker that has no topics.
func (r *Rig) WithKafka(ctx context.Context, use func(*localkafka.Kafka) error) (err error) {
	// The heap is that of Kafka's own scripts, and this collector has the highest throughput.
	kafka := &localkafka.Kafka{Options: []string{"-Xms256m", "-Xmx2g", "-XX:+UseParallelGC"}}
	if kafka.Java, err = localstack.FindIn("java", "java"); err != nil {
		return MissingError{err}
	}
	if kafka.Dir, err = os.MkdirTemp(r.dir, "kafka"); err != nil {
		return err
	}
	defer os.RemoveAll(kafka.Dir)
	command, err := kafka.Broker(ctx)
	if err != nil {
		return err
	}
	broker, err := r.Run(ctx, command)
	if err != nil {
		return err
	}
	return errors.Join(use(kafka), broker.Kill())
}

// Consumer starts a `weir consume` for the server.
func (s *Server) Consumer(ctx context.Context, kafka *localkafka.Kafka, table, topic string) (*localstack.Process, error) {
	return s.Site.weir(ctx, localstack.Command{Args: []string{
		"consume", table, "--url", s.URL(), "--brokers", kafka.Addr, "--topic", topic, "--consumer-group", s.Site.database,
	}})
}

// Connector starts a worker of Kafka Connect that lives as long as the site. It names the connector.
func (s *Site) Connector(ctx context.Context, kafka *localkafka.Kafka, properties string) (*localstack.Process, error) {
	command, err := kafka.Worker("name=" + s.database + "\n" + properties)
	if err != nil {
		return nil, err
	}
	command.Env = []string{"AWS_ACCESS_KEY_ID=" + s.S3.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s.S3.SecretKey, "AWS_REGION=" + s.S3.Region}
	worker, err := s.rig.Run(ctx, command)
	if err == nil {
		s.closers = append(s.closers, worker.Kill)
	}
	return worker, err
}
