package put

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/progress"
)

// This file reads CSV and JSON.

const (
	standardInput = "-"
	parquetFormat = "parquet"
	maxRowBytes   = 64 << 20
	chunkBytes    = 1 << 20
)

var formatsByExtension = map[string]rows.Format{
	".csv": rows.CSV, ".tsv": rows.CSV, ".json": rows.JSON, ".jsonl": rows.JSON, ".ndjson": rows.JSON,
}

// extensions gives the ending of a name that says its format, and the one after it that says how it is compressed.
func extensions(name string) (format, compression string) {
	name = strings.ToLower(name)
	format = path.Ext(name)
	if format == ".gz" || format == ".zst" {
		return path.Ext(strings.TrimSuffix(name, format)), format
	}
	return format, ""
}

// findStandardInput copies standard input to a file, since it is read more than once.
func (p *put) findStandardInput() ([]*file, error) {
	temp, err := os.CreateTemp(p.scratch, "")
	if err != nil {
		return nil, err
	}
	defer func() { _ = temp.Close() }()
	bar := progress.Bytes(p.Messages, "reading", -1)
	defer bar.Close()
	if _, err := io.Copy(temp, bar.Reader(p.Stdin)); err != nil {
		return nil, fmt.Errorf("copying standard input to the temporary folder: %w", err)
	}
	info, err := temp.Stat()
	if err != nil {
		return nil, err
	}
	start := make([]byte, 256)
	n, _ := temp.ReadAt(start, 0) // it may be shorter
	start = bytes.TrimLeft(start[:n], "\ufeff \t\r\n")
	f := localFile(temp.Name(), standardInput, info)
	f.original.Name = "standard input"
	f.format = rows.CSV
	switch {
	case bytes.HasPrefix(start, []byte("PAR1")) || p.Format == parquetFormat:
		return nil, errors.New("standard input takes CSV or JSON: give Parquet as a file")
	case bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("[")):
		f.format = rows.JSON
	}
	return []*file{f}, nil
}

// findFormats marks the files that are text, and reports whether they are.
func (p *put) findFormats(files []*file) (bool, error) {
	if p.remote != nil || p.source != nil || p.Format == parquetFormat {
		return false, nil
	}
	for _, f := range files {
		extension, _ := extensions(f.Path)
		f.format = cmp.Or(rows.Format(p.Format), f.format, formatsByExtension[extension])
	}
	text := slices.IndexFunc(files, func(f *file) bool { return f.format != "" })
	other := slices.IndexFunc(files, func(f *file) bool { return f.format == "" })
	switch {
	case text < 0:
		return false, nil
	case other >= 0:
		return false, fmt.Errorf("%s is %s, but %s is not named so: put CSV and JSON apart from Parquet, or give --format",
			files[text].name(), strings.ToUpper(string(files[text].format)), files[other].name())
	case p.opaque():
		return false, fmt.Errorf("the table %q has no schema, and so takes only Parquet", p.Table)
	}
	return true, nil
}

// infer gives the files the table's columns, those that they add, and their locales.
func (p *put) infer(ctx context.Context, files []*file) error {
	inference := rows.NewInference(p.table.Schema)
	inference.Types = p.types
	if err := p.addInputs(ctx, inference, files); err != nil {
		return err
	}
	if inference.Rows == 0 {
		return errNoRows
	}
	columns, err := inference.Schema()
	if err != nil {
		return err
	}
	for name := range p.types {
		if !slices.ContainsFunc(columns, func(c schema.Field) bool { return strings.EqualFold(c.Name, name) }) {
			return fmt.Errorf("--type names %q, which is no column of the input", name)
		}
	}
	for _, f := range files {
		f.found.Schema = columns
	}
	for _, note := range inference.Notes() {
		p.note("%s", note)
	}
	return nil
}

func (p *put) addInputs(ctx context.Context, inference *rows.Inference, files []*file) error {
	bar := progress.Bytes(p.Messages, "checking", totalBytes(files))
	defer bar.Close()
	for _, f := range files {
		err := p.readText(ctx, f, bar, func(text io.Reader, options rows.Options) (err error) {
			f.locales, err = inference.Add(f.name(), text, options)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func totalBytes(files []*file) (total int64) {
	for _, f := range files {
		total += f.original.Size
	}
	return total
}

// readText gives read the file's text, and names the file in its error.
func (p *put) readText(ctx context.Context, f *file, bar *progress.Bar, read func(io.Reader, rows.Options) error) error {
	if f.original.Size == 0 {
		return nil // it is no gzip either
	}
	source, err := f.original.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	extension, compression := extensions(f.Path)
	options := rows.Options{
		Format: f.format, Delimiter: p.delimiter, IgnoreUnknown: p.table.Ingest.UnknownFields == table.Ignore, MaxBytes: maxRowBytes,
		Locales: f.locales, JSONAsText: true, ChunkBytes: chunkBytes,
		Advice: rows.Advice{Delimiter: "--delimiter '%s'", Format: "--format %s"},
	}
	if extension == ".tsv" {
		options.Delimiter = cmp.Or(p.delimiter, '\t')
	}
	text, err := decompressed(bufio.NewReaderSize(interruptible{ctx, bar.Reader(io.NewSectionReader(source, 0, f.original.Size))}, 1<<18), compression)
	if err == nil {
		defer func() { _ = text.Close() }()
		err = read(text, options)
	}
	switch {
	case errors.Is(err, rows.ErrTooLarge):
		return fmt.Errorf("%s: a row has more than %d bytes; is a quote left open?", f.name(), maxRowBytes)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%s is cut short: %w", f.name(), err)
	case err != nil:
		return fmt.Errorf("%s: %w", f.name(), err)
	}
	return nil
}

func decompressed(r io.Reader, compression string) (io.ReadCloser, error) {
	switch compression {
	case ".gz":
		return gzip.NewReader(r)
	case ".zst":
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// readTextOptions checks the options that say how to read text.
func (p *put) readTextOptions() (err error) {
	p.Format = strings.ToLower(p.Format)
	if !slices.Contains([]string{"", string(rows.CSV), string(rows.JSON), parquetFormat}, p.Format) {
		return fmt.Errorf("--format is %q, but must be csv, json or parquet", p.Format)
	}
	p.types = map[string]schema.Type{}
	for _, given := range p.Types {
		at := strings.LastIndexByte(given, '=')
		column := schema.Field{Name: given[:max(at, 0)], Type: schema.Named(strings.ReplaceAll(given[at+1:], " ", ""))}
		if at <= 0 || column.Type.Nested() || (schema.Schema{column}).Faults("") != nil {
			return fmt.Errorf("--type is %q, but must name a column and a primitive type, as in zip=string or price=decimal(9,2)", given)
		}
		p.types[strings.ToLower(column.Name)] = column.Type
	}
	p.delimiter, err = rows.ParseDelimiter(p.Delimiter)
	return err
}
