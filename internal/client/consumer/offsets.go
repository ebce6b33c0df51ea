package consumer

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
)

// topic is one life of a topic: another of the same name has another id.
type topic struct {
	name string
	id   kadm.TopicID
}

func (t topic) anyLife() string { return txlog.ConsumeSourcePrefix + t.name + ":" }

func (t topic) thisLife() string { return t.anyLife() + hex.EncodeToString(t.id[:]) + ":" }

// source has the offset of the partition's next record.
func (t topic) source(partition int32) string { return fmt.Sprint(t.thisLife(), partition) }

// snapshotSource has the log position of the newest snapshot that the partition has had rows of.
func (t topic) snapshotSource(partition int32) string { return t.source(partition) + ":snapshot" }

// offsets are a table's, by source. One that is missing stands at 0.
type offsets map[string]int64

func (o offsets) has(prefix string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(o)), func(source string) bool { return strings.HasPrefix(source, prefix) })
}

func (c *consumer) readOffsets(ctx context.Context) (offsets, error) {
	all := offsets{}
	for params := (api.ListOffsetsParams{}); ; {
		page, err := api.Value(c.Client.ListOffsetsWithResponse(ctx, c.Table, &params))
		if err != nil {
			return nil, err
		}
		for _, offset := range page.Offsets {
			all[offset.Source] = offset.Offset
		}
		params.Cursor = page.NextCursor
		if params.Cursor == nil {
			return all, nil
		}
	}
}

func (c *consumer) findTopic(ctx context.Context, admin *kadm.Client) (topic, error) {
	found, err := admin.ListTopicsWithInternal(ctx, c.Topic)
	if err := cmp.Or(err, found.Error()); err != nil {
		return topic{}, fmt.Errorf("finding the topic %q: %w", c.Topic, err)
	}
	return topic{c.Topic, found[c.Topic].ID}, nil
}

type lister = func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

// list gives one offset for each partition.
func (c *consumer) list(ctx context.Context, lister lister) (map[int32]int64, error) {
	listed, err := lister(ctx, c.Topic)
	if err := cmp.Or(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("listing the topic's offsets: %w", err)
	}
	all := map[int32]int64{}
	for partition, offset := range listed[c.Topic] {
		all[partition] = offset.Offset
	}
	return all, nil
}

// ends has each partition's offsets at each Place.
type ends map[Place]map[int32]int64

func (c *consumer) listEnds(ctx context.Context, admin *kadm.Client) (all ends, err error) {
	all = ends{}
	all[Earliest], err = c.list(ctx, admin.ListStartOffsets)
	if err == nil {
		all[Latest], err = c.list(ctx, admin.ListCommittedOffsets)
	}
	return all, err
}

// place makes sure that the table's offsets are in the topic. Others may be consuming, so it takes the ends from before it reads
// those offsets, and looks for the last record afterwards.
func (c *consumer) place(ctx context.Context, admin *kadm.Client, t topic, before ends) error {
	stored, err := c.readOffsets(ctx)
	if err != nil {
		return err
	}
	last, err := c.list(ctx, admin.ListEndOffsets)
	if err != nil {
		return err
	}
	const advice = "To go on without them, give --resume-at earliest, or latest to skip what the topic has now too"
	at, isNew := c.ResumeAt, !stored.has(t.thisLife())
	switch {
	case !stored.has(t.anyLife()):
		at = c.StartAt
	case isNew && at == "":
		return stopf("the topic %q has been deleted and made again, and its last records may never have been read. %s", t.name, advice)
	}
	var moves []api.OffsetMove
	for _, partition := range slices.Sorted(maps.Keys(before[Earliest])) {
		offset, first := stored[t.source(partition)], before[Earliest][partition]
		switch {
		case !isNew && first <= offset && offset <= last[partition]:
			continue
		case at == "" && offset < first:
			return stopf("the records %d to %d of partition %d have expired before they were read. %s", offset, first-1, partition, advice)
		case at == "":
			return stopf("partition %d ends at %d, but has been read to %d: Kafka has lost records. %s", partition, last[partition], offset, advice)
		}
		moves = append(moves, api.OffsetMove{Source: t.source(partition), From: offset, To: before[at][partition]})
	}
	if moves == nil {
		return nil
	}
	c.Log.Info("setting the table's offsets", "to", at, "partitions", len(moves))
	err = c.move(ctx, moves...)
	if api.ErrorCode(err) == string(fault.OffsetConflict) {
		return errMoved
	}
	return err
}

func (c *consumer) move(ctx context.Context, moves ...api.OffsetMove) error {
	_, err := c.Client.CommitAndWait(ctx, c.Table, api.Commit{Offsets: moves})
	return err
}
