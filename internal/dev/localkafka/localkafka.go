// Package localkafka describes a real Kafka broker and workers of Kafka Connect on loopback, for tests and benchmarks.
package localkafka

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/dev/localstack"
)

// Kafka is one broker, with its data in a folder.
type Kafka struct {
	// Java is the program of the tool set java, and Options are its own.
	Java    string
	Options []string
	Dir     string
	// Addr is set by Broker.
	Addr string
}

func (k *Kafka) command(class string, args ...string) localstack.Command {
	return localstack.Command{Path: k.Java, Dir: k.Dir, Args: slices.Concat(k.Options, []string{
		"-Djava.io.tmpdir=" + k.Dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", filepath.Join(filepath.Dir(k.Java), "..", "connect", "*"), class,
	}, args)}
}

func (k *Kafka) write(name, text string) (path string, err error) {
	path = filepath.Join(k.Dir, name+".properties")
	return path, os.WriteFile(path, []byte(text), 0o600)
}

// Broker formats the folder, and returns what starts the broker.
func (k *Kafka) Broker(ctx context.Context) (broker localstack.Command, err error) {
	controller, err := localstack.FreeAddr()
	if err == nil {
		k.Addr, err = localstack.FreeAddr()
	}
	if err != nil {
		return broker, err
	}
	file, err := k.write("broker", fmt.Sprintf(`
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%s,CONTROLLER://%s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=kafka
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
`, k.Addr, controller))
	if err != nil {
		return broker, err
	}
	format := k.command("kafka.tools.StorageTool", "format", "--cluster-id", "weir-test", "--config", file)
	formatting := exec.CommandContext(ctx, format.Path, format.Args...)
	formatting.Dir = k.Dir
	if output, err := formatting.CombinedOutput(); err != nil {
		return broker, fmt.Errorf("formatting Kafka's folder: %w\n%s", err, output)
	}
	broker = k.command("kafka.Kafka", file)
	broker.Addr = k.Addr
	return broker, nil
}

// Worker returns what starts a worker with one connector, whose properties are given. Its Addr is that of its REST API.
func (k *Kafka) Worker(connector string) (worker localstack.Command, err error) {
	addr, err := localstack.FreeAddr()
	if err != nil {
		return worker, err
	}
	// When no records come, a task of Iceberg's sink hears of a commit only once in a flush interval.
	own, err := k.write("worker", fmt.Sprintf(`
bootstrap.servers=%s
listeners=http://%s
offset.storage.file.filename=offsets
offset.flush.interval.ms=500
plugin.discovery=service_load
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
`, k.Addr, addr))
	if err != nil {
		return worker, err
	}
	file, err := k.write("connector", connector)
	worker = k.command("org.apache.kafka.connect.cli.ConnectStandalone", own, file)
	worker.Addr = addr
	return worker, err
}

// Producer creates a topic, and returns a client that sends to it.
func (k *Kafka) Producer(ctx context.Context, topic string, partitions int32, more ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(append(more, kgo.SeedBrokers(k.Addr), kgo.DefaultProduceTopic(topic))...)
	if err != nil {
		return nil, err
	}
	if _, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, topic); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}
