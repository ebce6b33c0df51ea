package compactor

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/merge"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
)

// heldBytes of packed rows wait for more of their partitions.
const heldBytes = 96 << 20

// repartition writes the job's rows as files of another spec. It does not sort them: later jobs do.
func (a *attempt) repartition(ctx context.Context, location objectkey.Location, inputs []parquet.Input, options merge.Options) (outputs []api.File, err error) {
	into := &table.Table{Location: location, Settings: table.Settings{Schema: options.Schema}}
	into.Specs = []table.Spec{table.NamedSpec(into.Schema, a.job.IntoSpec.PartitionBy, a.job.IntoSpec.Names, a.job.IntoSpec.SourceIDs)}
	into.UseSpec(0)
	// A row whose values cannot name a partition of that spec stays in the job's.
	moving, staying := rows.NewSplitter(into), rows.NewSplitter(&table.Table{Settings: table.Settings{Schema: into.Schema}})
	writer := write.NewRowWriter(into.Schema, options.Codec)
	store := func(from *rows.Splitter, group *rows.Group) error {
		taken, partition := from.Take(group), api.Partition(group.Partition)
		if from == staying {
			partition = a.job.Partition
		}
		var data bytes.Buffer
		info, err := writer.Write(ctx, &data, taken.Data())
		if err != nil {
			return err
		}
		output := api.File{Path: a.job.OutputPrefix + objectkey.OutputName(len(outputs)), Size: info.Size, Rows: info.Rows, Partition: partition, Stats: info.Stats}
		outputs = append(outputs, output)
		a.meter.busy.Store(true)
		return a.Objects.Put(ctx, location.Join(output.Path), data.Bytes())
	}
	drain := func(from *rows.Splitter, keptBytes int) error {
		largestFirst := slices.SortedFunc(slices.Values(from.Groups()), func(a, b *rows.Group) int { return b.Bytes - a.Bytes })
		for i := 0; from.Bytes > keptBytes; i++ {
			if err := store(from, largestFirst[i]); err != nil {
				return err
			}
		}
		return nil
	}
	take := func(row []byte) error {
		a.meter.rows.Add(1)
		to, err := moving, moving.Add(row)
		_, isUnfit := errors.AsType[*rows.Problem](err)
		if isUnfit {
			to, err = staying, staying.Add(row)
		}
		if err != nil || to.Bytes < heldBytes {
			return err
		}
		return drain(to, heldBytes/2)
	}
	for _, input := range inputs {
		if err := read.Rows(ctx, input, into.Schema, options.Partition, take); err != nil {
			return nil, err
		}
	}
	err = errors.Join(drain(moving, 0), drain(staying, 0))
	return outputs, err
}
