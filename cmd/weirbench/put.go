package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
)

// putInput is a file that DuckDB makes, with a row for each number i.
type putInput struct {
	work, file, columns string
	rows                int
}

const orderColumns = `i AS id, TIMESTAMP '2026-01-01' + to_seconds(i) AS "at", hash(i) % 1000000 AS customer,
	['open', 'paid', 'shipped', 'returned'][(1 + hash(i + 1) % 4)::INT] AS status, '/products/' || hash(i + 2) % 50000 AS page,
	hash(i + 3) % 100000 / 100 AS amount, i % 3 = 0 AS gift, 'Dear ' || md5(i::TEXT)[:12] || ', thank you' AS note`

func putInputs() []putInput {
	var wide []string
	for n := range 200 {
		wide = append(wide, fmt.Sprintf("hash(i + %d) %% %d AS c%[1]d", n, 10<<(n%16)))
	}
	nested := `i AS id, {'name': md5(i::TEXT)[:8], 'place': {'lat': i % 90 + 0.5, 'lon': i % 180 + 0.25}} AS customer,
		[{'sku': hash(i + n) % 9999, 'count': n} FOR n IN range(1 + i % 5)] AS items`
	return []putInput{
		{"CSV", "orders.csv", orderColumns, 1_000_000},
		{"CSV, ten times as large", "orders.csv", orderColumns, 10_000_000},
		{"CSV of 200 columns", "wide.csv", strings.Join(wide, ", "), 100_000},
		{"CSV with strings of 10 KB", "long.csv", "i AS id, array_to_string([md5((i * 300 + n)::TEXT) FOR n IN range(300)], ' ') AS body", 10_000},
		{"JSON lines", "orders.json", orderColumns, 1_000_000},
		{"Nested JSON", "nested.json", nested, 1_000_000},
		{"Parquet", "orders.parquet", orderColumns, 10_000_000},
	}
}

func (b *bench) put(ctx context.Context) (rows []report.Row, err error) {
	for _, input := range putInputs() {
		err := b.rig.WithSite(ctx, func(site *rig.Site) error {
			row, err := b.comparePuts(ctx, site, input, filepath.Join(b.folder, input.file))
			rows = append(rows, row)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// comparePuts times the whole of `weir put` into a new table, and only the COPY of DuckDB.
func (b *bench) comparePuts(ctx context.Context, site *rig.Site, input putInput, path string) (report.Row, error) {
	made, err := runCopy(ctx, site, fmt.Sprintf("COPY (SELECT %s FROM range(%d) AS r(i)) TO '%s'", input.columns, pick(b, input.rows, 100), path))
	if err != nil {
		return report.Row{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return report.Row{}, err
	}
	var weir, duckDB sample
	err = b.compare(ctx,
		trial{"weir", &weir, func(ctx context.Context) (s sample, err error) {
			err = b.rig.WithServer(ctx, func(server *rig.Server) (err error) {
				s, err = timePut(ctx, server, path, made.Rows)
				return err
			})
			return s, err
		}},
		trial{"duckdb", &duckDB, func(ctx context.Context) (sample, error) {
			return b.copyWithDuckDB(ctx, site, path, objectkey.Location{Bucket: site.Bucket, Key: "duckdb.parquet"}, table.Zstd, made.Rows)
		}},
	)
	measured := fmt.Sprintf("%s against %s, with a peak of %s", report.Millis(weir.seconds), report.Millis(duckDB.seconds), report.Megabytes(weir.peakBytes))
	return report.AtMost(input.work+", "+report.Megabytes(float64(info.Size())), measured, weir.seconds/duckDB.seconds, 1, "DuckDB's time"), err
}

func timePut(ctx context.Context, server *rig.Server, path string, rows int64) (sample, error) {
	start := time.Now()
	peakBytes, err := server.Put(ctx, events, path)
	if err != nil {
		return sample{}, err
	}
	return sample{seconds: time.Since(start).Seconds(), peakBytes: peakBytes}, server.CheckRows(ctx, rows, events)
}
