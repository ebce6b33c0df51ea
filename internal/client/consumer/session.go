package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/support/loop"
)

const (
	// concurrentRequests is how many partitions send at once. Each sends one request at a time, which keeps its records in order.
	concurrentRequests = 8
	reportInterval     = 2 * time.Second
	// sessionTimeout is how long the partitions of a consumer that has died stay idle.
	sessionTimeout = 10 * time.Second
)

// session is one membership of the group.
type session struct {
	*consumer
	topic      topic
	target     *target
	kafka      *kgo.Client
	partitions int

	mu sync.Mutex
	// senders outlive their assignments, since records that were polled before may still be in hand.
	senders map[int32]*sender
	owned   map[int32]bool
}

func (c *consumer) runSession(ctx context.Context) (err error) {
	s := &session{consumer: c, senders: map[int32]*sender{}, owned: map[int32]bool{}}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	s.kafka, err = c.connect(
		kgo.ConsumeTopics(c.Topic), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()),
		kgo.ConsumerGroup(c.Group), kgo.DisableAutoCommit(), kgo.SessionTimeout(sessionTimeout), kgo.HeartbeatInterval(time.Second),
		kgo.AdjustFetchOffsetsFn(s.assigned), kgo.OnPartitionsRevoked(s.revoked), kgo.OnPartitionsLost(s.revoked),
	)
	if err != nil {
		return err
	}
	defer s.kafka.Close()
	work, working := errgroup.WithContext(ctx)
	work.Go(func() error { return s.consume(working) })
	work.Go(func() error { return s.watch(working) })
	err = work.Wait()
	if ctx.Err() != nil {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportInterval)
		defer cancel()
		_ = s.report(last) // the next consumer does it otherwise
	}
	return err
}

// prepare finds the topic, and the table with its offsets.
func (s *session) prepare(ctx context.Context) error {
	client, err := s.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	if s.topic, err = s.findTopic(ctx, admin); err != nil {
		return err
	}
	before, err := s.listEnds(ctx, admin)
	if err != nil {
		return err
	}
	s.partitions = len(before[Earliest])
	if s.target, err = s.openTable(ctx); err != nil {
		return err
	}
	return s.place(ctx, admin, s.topic, before)
}

// assigned starts the partitions at the table's offsets, whatever the group's are.
func (s *session) assigned(ctx context.Context, starts map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	stored, err := s.readOffsets(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for partition := range starts[s.Topic] {
		starts[s.Topic][partition] = kgo.NewOffset().At(stored[s.topic.source(partition)])
		if s.senders[partition] == nil {
			s.senders[partition] = newSender(s, partition, stored)
		}
		s.senders[partition].start.Store(stored[s.topic.source(partition)])
		s.owned[partition] = true
	}
	s.Log.Info("consuming", "topic", s.Topic, "table", s.Table, "partitions", slices.Sorted(maps.Keys(s.owned)))
	return starts, nil
}

func (s *session) revoked(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, partition := range partitions[s.Topic] {
		delete(s.owned, partition)
		s.Metrics.lag.DeleteLabelValues(strconv.Itoa(int(partition)))
	}
}

// consume sends each poll's records before it polls again, so a slow table slows it.
func (s *session) consume(ctx context.Context) error {
	for {
		fetches := s.kafka.PollFetches(ctx)
		if err := s.check(fetches); err != nil {
			return err
		}
		byPartition := map[int32][]*kgo.Record{}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			if len(p.Records) > 0 { // an error of the group comes as a partition without any
				byPartition[p.Partition] = append(byPartition[p.Partition], p.Records...)
			}
		})
		sends, sending := errgroup.WithContext(ctx)
		sends.SetLimit(concurrentRequests)
		for partition, records := range byPartition {
			s.mu.Lock()
			sender := s.senders[partition]
			s.mu.Unlock()
			sends.Go(func() error { return sender.send(sending, records) })
		}
		if err := sends.Wait(); err != nil {
			return err
		}
	}
}

var errOtherTopic = errors.New("the topic has another id")

// check passes over the loss of the group's session, which the client mends by itself.
func (s *session) check(fetches kgo.Fetches) error {
	for _, failed := range fetches.Errors() {
		lost, isLoss := errors.AsType[*kgo.ErrDataLoss](failed.Err)
		_, isGroups := errors.AsType[*kgo.ErrGroupSession](failed.Err)
		_, isHuge := errors.AsType[*kgo.ErrDecompressTooLarge](failed.Err)
		switch {
		case isHuge:
			return stopf("partition %d has a batch of over %d bytes once it is decompressed: move its offset past that. %w", failed.Partition, maxDecompressedBytes, failed.Err)
		case isLoss:
			return stopf("Kafka has lost records that were read: %w. Move the partition's offset back to that place, or go on and skip as many", lost)
		case isGroups && !isFinal(failed.Err):
			s.Log.Warn("joining the group again", "reason", failed.Err)
		default:
			return fmt.Errorf("fetching records: %w", failed.Err)
		}
	}
	for _, fetch := range fetches {
		for _, fetched := range fetch.Topics {
			if fetched.TopicID != [16]byte{} && fetched.TopicID != s.topic.id {
				return errOtherTopic
			}
		}
	}
	return nil
}

// watch reports progress, and notices what an idle consumer would not.
func (s *session) watch(ctx context.Context) error {
	for failing := false; loop.Sleep(ctx, reportInterval); {
		limited, cancel := context.WithTimeout(ctx, maxPause)
		err := s.report(limited)
		cancel()
		if errors.Is(err, errMoved) || errors.Is(err, errOtherTopic) || isFinal(err) {
			return err
		}
		if err != nil && !failing && ctx.Err() == nil {
			s.Log.Warn("waiting for Kafka or the server", "error", err)
		}
		failing = err != nil
	}
	return ctx.Err()
}

// report tells the group and the metrics where the table's offsets stand.
func (s *session) report(ctx context.Context) error {
	admin := kadm.NewClient(s.kafka)
	now, err := s.findTopic(ctx, admin)
	if err == nil && now != s.topic {
		err = errOtherTopic
	}
	if err != nil {
		return err
	}
	latest, err := s.list(ctx, admin.ListCommittedOffsets)
	if err != nil {
		return err
	}
	believed := s.positions()
	stored, err := s.readOffsets(ctx)
	if err != nil {
		return err
	}
	progress := map[int32]kgo.EpochOffset{}
	for partition, next := range believed {
		offset := stored[s.topic.source(partition)]
		if offset < next {
			return errMoved
		}
		progress[partition] = kgo.EpochOffset{Epoch: -1, Offset: offset}
		s.Metrics.lag.WithLabelValues(strconv.Itoa(int(partition))).Set(float64(max(0, latest[partition]-offset)))
	}
	if len(progress) > 0 {
		// A commit that fails only leaves lag tools behind until the next.
		s.kafka.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{s.Topic: progress}, nil)
	}
	return nil
}

// positions tells where the table has been seen to stand, for the partitions that are this consumer's.
func (s *session) positions() map[int32]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := map[int32]int64{}
	for partition := range s.owned {
		all[partition] = s.senders[partition].next.Load()
	}
	return all
}
