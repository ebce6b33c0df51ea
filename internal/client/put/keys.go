package put

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
)

// keyPartitions remembers the partition of each key of a source, by the key's hash.
type keyPartitions struct {
	key    *packed.Key
	seed   maphash.Seed
	groups map[uint64]*rows.Group
}

// newKeyPartitions gives nil unless only the order of two rows can say which stays, and they can be in two partitions.
func newKeyPartitions(t *table.Table) *keyPartitions {
	isOutside := func(f transform.Field) bool { return !slices.Contains(t.Key, f.Source) }
	if !t.Keyed() || t.SequenceBy != "" || !slices.ContainsFunc(t.PartitionFields(), isOutside) {
		return nil
	}
	ids, _ := t.KeyIDs()
	return &keyPartitions{key: packed.NewKey(t.Schema, ids, 0), seed: maphash.MakeSeed(), groups: map[uint64]*rows.Group{}}
}

// stays reports whether a row's key has been in no other partition.
func (k *keyPartitions) stays(row []byte, in *rows.Group) bool {
	if k == nil {
		return true
	}
	key, _ := k.key.Of(row)
	hash := maphash.Bytes(k.seed, key)
	k.groups[hash] = cmp.Or(k.groups[hash], in)
	return k.groups[hash] == in
}
