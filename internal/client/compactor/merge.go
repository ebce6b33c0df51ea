package compactor

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/objectkey"
	"github.com/weir/weir/internal/core/strictjson"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/parquet"
)

const writeBufferBytes = 256 << 10

// merge writes the job's inputs as one object, or as none if they have no rows.
func (a *attempt) merge(ctx context.Context) ([]api.File, error) {
	location, err := table.ParseLocation(a.job.Location)
	if err != nil {
		return nil, err
	}
	options, err := a.mergeOptions()
	if err != nil {
		return nil, err
	}
	inputs := a.inputs(location)
	if err := a.checkRows(ctx, location, inputs); err != nil {
		return nil, err
	}
	temp, err := newTempFile(a.TempDir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = temp.Close() }()
	buffered := bufio.NewWriterSize(temp, writeBufferBytes)
	info, err := parquet.Merge(ctx, inputs, buffered, options)
	if err != nil || info.Rows == 0 {
		return nil, err
	}
	if err := buffered.Flush(); err != nil {
		return nil, err
	}
	output := api.File{Path: a.job.OutputPrefix + objectkey.OutputName, Rows: info.Rows, Partition: a.job.Partition, Stats: info.Stats}
	if output.Size, err = temp.Seek(0, io.SeekCurrent); err != nil {
		return nil, err
	}
	body := io.NewSectionReader(meteredReader{temp, &a.meter}, 0, output.Size)
	return []api.File{output}, a.Objects.Upload(ctx, location.Join(output.Path), body, output.Size)
}

func (a *attempt) mergeOptions() (parquet.MergeOptions, error) {
	options := parquet.MergeOptions{
		PartitionBy: slices.Collect(maps.Keys(a.job.Partition)), SortBy: a.job.SortBy,
		TempDir: a.TempDir, Progress: a.meter.rows.Store,
	}
	columns, err := json.Marshal(a.job.Schema)
	if err != nil {
		return options, fmt.Errorf("reading the job's schema: %w", err)
	}
	err = strictjson.Decode(columns, "schema", &options.Schema)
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
