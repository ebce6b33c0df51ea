package ingest

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/blake2b"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/rowcost"
)

// limits bound a request's body once it is decompressed, its rows once they are packed, and the two parts of their
// rowcost.Cost.
type limits struct {
	bodyBytes, packedBytes int
	values, chunks         int64
}

var (
	// A request within smallLimits goes through the stream.
	smallLimits = limits{bodyBytes: 8 << 20, packedBytes: 1 << 20, values: 4 << 20, chunks: 64_000}
	largeLimits = limits{bodyBytes: 64 << 20, packedBytes: 128 << 20, values: rowcost.MaxRowValues, chunks: rowcost.MaxRowChunks}
)

const (
	// smallSentBytes is the most that is worth trying within smallLimits.
	smallSentBytes = 2 << 20
	// Plain text takes one of largeShares, and what may expand far beyond its size takes two.
	largeShares = 3
	turnWait    = 10 * time.Second
	// maxRowTextBytes bounds one row of CSV, of which the parser holds several copies.
	maxRowTextBytes = 24 << 20
)

var (
	errBusy     = fault.Errorf(fault.Unavailable, "this replica is busy with other large requests of rows")
	errTooLarge = fault.Errorf(fault.TooLarge, "the rows are over a limit: %d bytes decoded, %d bytes in one row of CSV, %d bytes as Weir holds them, "+
		"or %d values with the nulls. Send fewer in a request", largeLimits.bodyBytes, maxRowTextBytes, largeLimits.packedBytes, largeLimits.values)
	errPartitions = fault.Errorf(fault.TooLarge, "the rows are in more than %d partitions: send fewer in a request", txlog.MaxRowPartitions)

	textAdvice = rows.Advice{Delimiter: "the parameter delimiter=%s", Format: "the header Content-Type: text/%s"}
)

// decoded is a request's rows.
type decoded struct {
	// table is the one whose schema they are packed for.
	table     *table.Table
	digest    string
	parts     []txlog.RowPart
	count     int64
	sizeBytes int
	fitStream bool
	// release lets another large request be decoded.
	release func()
}

// read checks and decodes a request.
func (s *Service) read(ctx context.Context, t *table.Table, request *Request) (*decoded, error) {
	if err := s.check(t, request); err != nil {
		return nil, err
	}
	options, err := optionsOf(request)
	if err != nil {
		return nil, err
	}
	d, err := s.decodeInTurn(ctx, t, request, options)
	if fault.Is(err, fault.InvalidRow) {
		// A column may have been added through another replica a moment ago.
		newer := s.newerSchema(ctx, t)
		if newer != nil {
			d, err = s.decodeInTurn(ctx, newer, request, options)
		}
	}
	if err == nil {
		s.Metrics.RowBytes.WithLabelValues(string(options.Format)).Add(float64(len(request.Body)))
	}
	return d, err
}

func (s *Service) newerSchema(ctx context.Context, t *table.Table) *table.Table {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	fresh, err := s.Cache.Fresh(ctx, t.Name)
	if err != nil || fresh.ID != t.ID || fresh.Schemas.CurrentID == t.Schemas.CurrentID && fresh.Ingest == t.Ingest {
		return nil
	}
	return fresh
}

func optionsOf(request *Request) (options rows.Options, err error) {
	options = rows.Options{Format: rows.JSON, Advice: textAdvice}
	mediaType, _, _ := strings.Cut(request.ContentType, ";")
	switch strings.ToLower(strings.TrimSpace(mediaType)) {
	case "text/csv":
		options.Format = rows.CSV
		options.Delimiter, err = rows.ParseDelimiter(request.Delimiter)
	case "application/vnd.apache.arrow.stream":
		options.Format = rows.Arrow
	}
	return options, err
}

// decodeInTurn takes a request for small until it proves otherwise.
func (s *Service) decodeInTurn(ctx context.Context, t *table.Table, request *Request, options rows.Options) (*decoded, error) {
	if len(request.Body) <= smallSentBytes {
		release, err := takeTurn(ctx, s.small, 1)
		if err != nil {
			return nil, err
		}
		d, err := decodeThen(release, t, request, options, smallLimits)
		if !errors.Is(err, rows.ErrTooLarge) {
			return d, err
		}
	}
	shares := int64(1)
	if options.Format == rows.Arrow || request.ContentEncoding != "" {
		shares = 2
	}
	release, err := takeTurn(ctx, s.large, shares)
	if err != nil {
		return nil, err
	}
	d, err := decodeThen(release, t, request, options, largeLimits)
	if errors.Is(err, rows.ErrTooLarge) {
		return nil, errTooLarge
	}
	return d, err
}

func takeTurn(ctx context.Context, turns *semaphore.Weighted, shares int64) (release func(), err error) {
	if !turns.TryAcquire(shares) {
		ctx, cancel := context.WithTimeout(ctx, turnWait)
		defer cancel()
		if turns.Acquire(ctx, shares) != nil {
			return nil, errBusy
		}
	}
	return func() { turns.Release(shares) }, nil
}

// decodeThen ends the turn, unless the rows are large: those keep it until they are written.
func decodeThen(release func(), t *table.Table, request *Request, options rows.Options, within limits) (d *decoded, err error) {
	defer func() {
		if d != nil && !d.fitStream {
			d.release = release
			return
		}
		release()
	}()
	return decode(t, request, options, within)
}

func decode(t *table.Table, request *Request, options rows.Options, within limits) (*decoded, error) {
	body, err := decompress(request.Body, request.ContentEncoding, within.bodyBytes)
	if err != nil {
		return nil, err
	}
	options.IgnoreUnknown = t.Ingest.UnknownFields == table.Ignore
	options.MaxBytes = within.bodyBytes
	if options.Format == rows.CSV {
		options.MaxBytes = min(options.MaxBytes, maxRowTextBytes)
	}
	splitter := rows.NewSplitter(t)
	splitter.Expected = len(body)
	fits := func(l limits) bool { return splitter.Bytes <= l.packedBytes && splitter.Values <= l.values }
	err = rows.Decode(bytes.NewReader(body), t.Schema, options, func(row []byte) error {
		err := splitter.Add(row)
		switch {
		case len(splitter.Groups()) > txlog.MaxRowPartitions:
			return errPartitions
		case !fits(within):
			return rows.ErrTooLarge
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if splitter.Rows == 0 {
		return nil, noRows(options.Format)
	}
	d := &decoded{table: t, digest: digest(options, request.Offsets, body), count: splitter.Rows, release: func() {}}
	for _, group := range splitter.Groups() {
		for _, part := range group.Parts {
			d.parts = append(d.parts, part)
			d.sizeBytes += cap(part.Data)
		}
	}
	cost := rowcost.New(splitter.Layout())
	if err := cost.Add(request.Author.By, d.parts); err != nil {
		return nil, err
	}
	if cost.Chunks > within.chunks {
		return nil, rows.ErrTooLarge
	}
	d.fitStream = fits(smallLimits) && cost.Chunks <= smallLimits.chunks
	return d, nil
}

func noRows(format rows.Format) error {
	if format == rows.CSV {
		return fault.Invalidf("the body has no rows below its header; curl keeps line breaks only with --data-binary")
	}
	return fault.Invalidf("the body has no rows")
}

// digest goes by the body and not by the packed rows, so that no change to the table comes between a request and its
// resend. It is stored, so it must not change. BLAKE2 takes half the time of SHA-256 where that has no hardware.
func digest(options rows.Options, offsets []txlog.OffsetMove, body []byte) string {
	hash, _ := blake2b.New256(nil) // only a key can be at fault
	head := fmt.Appendf(nil, "%s %d", options.Format, options.Delimiter)
	for _, move := range offsets {
		head = fmt.Appendf(head, " %q %d %d", move.Source, move.From, move.To)
	}
	hash.Write(append(head, '\n'))
	hash.Write(body)
	return hex.EncodeToString(hash.Sum(nil))
}
