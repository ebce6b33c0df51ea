package merge

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/test/parquettest"
)

const duckDBMerge = `
import duckdb, sys, time
start = time.perf_counter()
duckdb.sql(f"COPY (SELECT * FROM read_parquet('{sys.argv[1]}/*.parquet')) TO '{sys.argv[1]}/out' (FORMAT parquet, CODEC snappy)")
print(time.perf_counter() - start, end="")`

func writeSamples(b *testing.B, files, rows int) (folder string, inputs []parquet.Input) {
	folder = b.TempDir()
	for i := range files {
		path := filepath.Join(folder, fmt.Sprintf("%d.parquet", i))
		parquettest.Must(b, os.WriteFile(path, parquettest.SampleFile(b, int64(i*rows), rows), 0o600))
		inputs = append(inputs, fileInput(b, path))
	}
	return folder, inputs
}

func benchmarkMerge(b *testing.B, folder string, inputs []parquet.Input, sortBy ...string) {
	for b.Loop() {
		out, err := os.Create(filepath.Join(folder, "out"))
		parquettest.Must(b, err)
		_, err = Files(b.Context(), inputs, out, Options{Schema: sample.Schema(), SortBy: sortBy, TempDir: folder})
		parquettest.Must(b, err)
		size, err := out.Seek(0, io.SeekCurrent)
		parquettest.Must(b, err)
		parquettest.Must(b, out.Close())
		b.ReportMetric(float64(size)/1e6, "MB-out")
	}
}

// BenchmarkMerge merges 100 local files with 3,000,000 rows in all.
func BenchmarkMerge(b *testing.B) {
	folder, inputs := writeSamples(b, 100, 30_000)
	b.Run("plain", func(b *testing.B) { benchmarkMerge(b, folder, inputs) })
	b.Run("duckdb", func(b *testing.B) {
		var total float64
		for b.Loop() {
			output, err := exec.CommandContext(b.Context(), python(b), "-c", duckDBMerge, folder).Output()
			parquettest.Must(b, err)
			seconds, err := strconv.ParseFloat(string(output), 64)
			parquettest.Must(b, err)
			total += seconds
		}
		b.ReportMetric(total*1e9/float64(b.N), "ns/op") // without Python's start
	})
	b.Run("sorted", func(b *testing.B) { benchmarkMerge(b, folder, inputs, "id") })
	b.Run("unsorted", func(b *testing.B) { benchmarkMerge(b, folder, inputs, "user_id") })
}

// BenchmarkLargeMerge is for measuring peak memory: run one case with "go test -exec '/usr/bin/time -v'".
func BenchmarkLargeMerge(b *testing.B) {
	for _, files := range []int{100, 10_000} {
		b.Run(fmt.Sprintf("files=%d", files), func(b *testing.B) {
			folder, inputs := writeSamples(b, files, 30_000_000/files)
			b.Run("plain", func(b *testing.B) { benchmarkMerge(b, folder, inputs) })
			b.Run("unsorted", func(b *testing.B) { benchmarkMerge(b, folder, inputs, "user_id") })
		})
	}
}
