package compactor

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/merge"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/table"
)

const writeBufferBytes = 256 << 10

// merge writes the job's inputs as objects of about the table's target size, or as none if they have no rows.
func (a *attempt) merge(ctx context.Context) ([]api.File, error) {
	location, err := objectkey.ParseLocation(a.job.Location)
	if err != nil {
		return nil, err
	}
	options, err := a.mergeOptions()
	if err != nil {
		return nil, err
	}
	inputs := a.inputs(location, options.Schema)
	if err := a.survey(ctx, location, inputs, options.Survey); err != nil {
		return nil, err
	}
	if err := a.readVectors(ctx, location, inputs); err != nil {
		return nil, err
	}
	if a.job.IntoSpec != nil {
		return a.repartition(ctx, location, inputs, options)
	}
	temp, err := newTempFile(a.TempDir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = temp.Close() }()
	buffered := bufio.NewWriterSize(temp, writeBufferBytes)
	parts, err := merge.Parts(ctx, inputs, buffered, a.job.TargetBytes, options)
	if err != nil || parts[0].Rows == 0 {
		return nil, err
	}
	if err := buffered.Flush(); err != nil {
		return nil, err
	}
	return a.upload(ctx, location, temp, parts)
}

// upload sends the files that lie end to end in temp.
func (a *attempt) upload(ctx context.Context, location objectkey.Location, temp io.ReaderAt, parts []parquet.Info) (outputs []api.File, err error) {
	var offset int64
	for i, part := range parts {
		output := api.File{Path: a.job.OutputPrefix + objectkey.OutputName(i), Size: part.Size, Rows: part.Rows, Partition: a.job.Partition, Stats: part.Stats}
		body := io.NewSectionReader(meteredReader{temp, &a.meter}, offset, part.Size)
		if err := a.Objects.Upload(ctx, location.Join(output.Path), body, part.Size); err != nil {
			return nil, err
		}
		if part.Unbounded != "" {
			a.warnOnce("an output has no bounds, so readers cannot skip it", part.Unbounded)
		}
		offset += part.Size
		outputs = append(outputs, output)
	}
	return outputs, nil
}

// warnOnce logs what will be the same for each of the table's jobs.
func (a *attempt) warnOnce(message, reason string) {
	_, warned := a.warned.LoadOrStore([2]string{a.job.Table, reason}, true)
	if !warned {
		a.log.Warn(message, "reason", reason)
	}
}

func (a *attempt) mergeOptions() (merge.Options, error) {
	options := merge.Options{
		Partition: datafile.Partition(*cmp.Or(a.job.ColumnValues, &a.job.Partition)), KeepPartitionColumns: a.job.KeepPartitionColumns,
		SortBy: a.job.SortBy, Codec: table.Codec(a.job.Codec), Survey: new(merge.Survey),
		TempDir: a.TempDir, Progress: a.meter.rows.Store,
	}
	columns, err := json.Marshal(a.job.Schema)
	if err != nil {
		return options, fmt.Errorf("reading the job's schema: %w", err)
	}
	err = strictjson.Decode(columns, "schema", &options.Schema)
	options.Schema = options.Schema.WithIDs(a.job.FieldIDs)
	return options, err
}

// newTempFile makes a file without a name, so that a killed compactor leaves nothing behind.
func newTempFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "weir-compactor-")
	if err != nil {
		return nil, fmt.Errorf("making a temporary file: %w", err)
	}
	_ = os.Remove(file.Name()) // if this fails, the file still works
	return file, nil
}
