package icebergmeta

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/table"
)

// Every step rewrites the state and the metadata file, and every commit's answer carries them. So those have only the recent
// snapshots. The older ones move into archives, objects that never change, and are added when a client loads the table.

const (
	// snapshotsPerArchive is also the least number that stay recent.
	snapshotsPerArchive = 100
	maxArchives         = 99
	archiveEnding       = "-archive.json"
)

// archive is the state's record of one. It expires with its first snapshot.
type archive struct {
	Name string `json:"name"`
	successor
	SchemaIDs []int `json:"schemaIds"`
	// Sinks has the newest SinkVersion of each.
	Sinks map[string]int64 `json:"sinks,omitempty"`
}

type archiveObject struct {
	FormatVersion int        `json:"formatVersion"`
	Snapshots     []snapshot `json:"snapshots"`
	// Retired names the manifests that no later snapshot has.
	Retired []string `json:"retired"`
}

// archiveOldest moves snapshots out of the state until few are left.
func (p *pass) archiveOldest(ctx context.Context) error {
	// The empty snapshots of sinks get their successor only with the next commit.
	for len(p.Snapshots) >= 2*snapshotsPerArchive && p.Snapshots[snapshotsPerArchive-1].Next > 0 {
		record := archive{successor: p.Snapshots[0].successor, Sinks: map[string]int64{}}
		object := archiveObject{FormatVersion: formatVersion, Snapshots: p.Snapshots[:snapshotsPerArchive]}
		for _, s := range object.Snapshots {
			if !slices.Contains(record.SchemaIDs, s.SchemaID) {
				record.SchemaIDs = append(record.SchemaIDs, s.SchemaID)
			}
			if slices.ContainsFunc(p.table.Sinks, func(m table.SinkMark) bool { return m.Sink == s.Sink && m.Version == s.SinkVersion }) {
				record.Sinks[s.Sink] = s.SinkVersion
			}
		}
		p.Snapshots = p.Snapshots[snapshotsPerArchive:]
		p.Retired = slices.DeleteFunc(p.Retired, func(r retired) bool {
			isArchived := r.Before <= p.Snapshots[0].Sequence
			if isArchived {
				object.Retired = append(object.Retired, r.Name)
			}
			return isArchived
		})
		data, err := json.Marshal(object)
		if err != nil {
			return err
		}
		record.Name = p.put(ctx, archiveEnding, data)
		p.Archives = append(p.Archives, record)
	}
	return nil
}

func (p *Publisher) readArchive(ctx context.Context, t *table.Table, name string) (object archiveObject, err error) {
	data, err := p.Objects.Get(ctx, t.Location.Join(iceberg.Folder+name), math.MaxInt32)
	if err != nil {
		return object, err
	}
	if json.Unmarshal(data, &object) != nil || len(object.Snapshots) == 0 {
		return object, fmt.Errorf("%s is damaged: %w", name, fs.ErrNotExist)
	}
	return object, nil
}

// WithHistory returns the metadata with all snapshots that are kept. An archive that has been lost ends the history.
func (p *Publisher) WithHistory(ctx context.Context, t *table.Table, published *Published) (*Published, error) {
	archives, tagged := published.state.Archives, plain(published.state.Tagged)
	if len(archives) == 0 {
		return published, nil
	}
	var variant []byte
	for _, s := range tagged {
		variant = fmt.Append(variant, " ", s.ID)
	}
	older, errs := make([]iceberg.Encoded, len(archives)), make([]error, len(archives))
	var reads errgroup.Group
	reads.SetLimit(concurrentPuts)
	for i, a := range archives {
		key := a.Name + string(variant)
		var cached bool
		older[i], cached = p.archives.Get(key)
		if !cached {
			reads.Go(func() error {
				older[i], errs[i] = p.encodeArchive(ctx, t, a.Name, tagged)
				if errs[i] == nil {
					p.archives.Add(key, older[i])
				}
				return nil
			})
		}
	}
	_ = reads.Wait() // errs has them
	for i, err := range slices.Backward(errs) {
		if isLost(err) {
			p.Health.SetAside(ctx, t.ID, archives[i].Name, err)
			return p.withoutArchive(ctx, t, archives[i].Name)
		}
		if err != nil {
			return nil, fmt.Errorf("reading older snapshots: %w", err)
		}
	}
	return &Published{Location: published.Location, Metadata: iceberg.WithOlder(published.Metadata, older), state: published.state}, nil
}

// withoutArchive takes a step that forgets a lost archive, so that the sinks whose marks it had get them back.
func (p *Publisher) withoutArchive(ctx context.Context, t *table.Table, name string) (*Published, error) {
	pass, err := p.open(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	pass.lostArchive = name
	if _, err := pass.step(ctx); err != nil {
		return nil, err
	}
	p.published.Remove(t.ID)
	published, err := p.Publish(ctx, t, 0)
	if err != nil {
		return nil, err
	}
	return p.WithHistory(ctx, t, published)
}

func (p *Publisher) encodeArchive(ctx context.Context, t *table.Table, name string, tagged []iceberg.Snapshot) (iceberg.Encoded, error) {
	object, err := p.readArchive(ctx, t, name)
	if err != nil {
		return iceberg.Encoded{}, err
	}
	return iceberg.Encode(t, plain(object.Snapshots), tagged)
}

// withArchived adds to the names of some objects those that the archives among them refer to.
func (p *pass) withArchived(ctx context.Context, names []string) ([]string, error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !strings.HasSuffix(name, archiveEnding) {
			continue
		}
		object, err := p.readArchive(ctx, p.table, name)
		if err != nil && !isLost(err) {
			return nil, err
		}
		names = append(names, object.Retired...)
		for _, s := range object.Snapshots {
			names = append(names, s.List)
		}
	}
	return names, nil
}
