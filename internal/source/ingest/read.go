package ingest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
	"time"

	"golang.org/x/crypto/blake2b"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/rowcost"
)

// limits bound a request's body once it is decompressed, how much of that is in memory at once, its rows once they are packed,
// and the two parts of their rowcost.Cost.
type limits struct {
	bodyBytes, bufferBytes, packedBytes int
	values, chunks                      int64
}

var (
	// A request within smallLimits goes through the stream.
	smallLimits = limits{bodyBytes: 8 << 20, bufferBytes: 8 << 20, packedBytes: 1 << 20, values: 4 << 20, chunks: 64_000}
	// One within mediumLimits takes no more memory than plain text can.
	mediumLimits = limits{bodyBytes: 64 << 20, bufferBytes: 12 << 20, packedBytes: 48 << 20, values: rowcost.MaxRowValues, chunks: rowcost.MaxRowChunks}
	largeLimits  = limits{bodyBytes: 64 << 20, bufferBytes: 64 << 20, packedBytes: 128 << 20, values: rowcost.MaxRowValues, chunks: rowcost.MaxRowChunks}
)

const (
	// smallPlainBytes is the most that is worth trying within smallLimits.
	smallPlainBytes = 2 << 20
	// Plain text takes one of largeShares, and what has expanded beyond mediumLimits takes two.
	largeShares = 3
	// listedRows is how many bad rows a refusal names.
	listedRows = 20
	turnWait   = 10 * time.Second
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
	table *table.Table
	// digest means nothing if the request is for files only.
	digest    string
	splitter  *rows.Splitter
	cost      *rowcost.Cost
	fitStream bool
	events    rows.Events
	// release lets another large request be decoded.
	release func()
}

// read checks and decodes a request.
func (s *Service) read(ctx context.Context, t *table.Table, request *Request) (*decoded, error) {
	if err := s.check(t, request); err != nil {
		return nil, err
	}
	options, err := optionsOf(request)
	var d *decoded
	switch {
	case request.events:
		options.Format = eventsFormat
		d, err = s.readEvents(ctx, t, request)
	case err == nil:
		d, err = s.readRows(ctx, t, request, options)
	}
	if err == nil {
		s.Metrics.RowBytes.WithLabelValues(string(options.Format)).Add(float64(len(request.Body)))
	}
	return d, err
}

func (s *Service) readRows(ctx context.Context, t *table.Table, request *Request, options rows.Options) (*decoded, error) {
	if options.Format == rows.CSV && !isCompressed(request) && !bytes.ContainsAny(request.Body, "\r\n") {
		return nil, noRows(rows.CSV)
	}
	d, err := s.decodeInTurn(ctx, t, request, options)
	if !fault.Is(err, fault.InvalidRow) {
		return d, err
	}
	// A column may have been added through another replica a moment ago.
	newer := cmp.Or(s.newerSchema(ctx, t), t)
	if newer.Ingest.UnknownFields == table.Add && options.Format == rows.JSON {
		wider, err := s.addColumnsOfRows(ctx, newer, request, options)
		if err != nil {
			return nil, err
		}
		newer = wider
	}
	if newer == t {
		return nil, err
	}
	return s.decodeInTurn(ctx, newer, request, options)
}

// addColumnsOfRows adds the new fields of a request, but only if all its rows then fit.
func (s *Service) addColumnsOfRows(ctx context.Context, t *table.Table, request *Request, options rows.Options) (*table.Table, error) {
	asEvents, err := s.decodeInTurn(ctx, t, request, rows.Options{Format: eventsFormat})
	if err != nil {
		return nil, err
	}
	asEvents.release()
	columns, added := withFields(&t.Settings, asEvents.events.Found)
	if added == nil {
		return t, nil
	}
	trial, err := s.decodeInTurn(ctx, t.Under(columns, t.SpecID), request, options)
	if err != nil {
		return nil, err
	}
	trial.release()
	return s.addColumns(ctx, t, request, asEvents.events.Found)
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
	options = rows.Options{Format: rows.JSON, Advice: textAdvice, MoreProblems: listedRows - 1}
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
	mayExpand := options.Format == rows.Arrow || isCompressed(request)
	for _, try := range []struct {
		wanted bool
		turns  *semaphore.Weighted
		shares int64
		within limits
	}{
		{expectedBytes(request) <= smallPlainBytes, s.small, 1, smallLimits},
		{!mayExpand, s.large, 1, largeLimits},
		{mayExpand, s.large, 1, mediumLimits},
		{mayExpand, s.large, 2, largeLimits},
	} {
		if !try.wanted {
			continue
		}
		release, err := takeTurn(ctx, try.turns, try.shares)
		if err != nil {
			return nil, err
		}
		d, err := decodeThen(release, t, request, options, try.within)
		if !errors.Is(err, rows.ErrTooLarge) {
			return d, err
		}
	}
	return nil, errTooLarge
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
	body, err := openBody(request, within)
	if err != nil {
		return nil, err
	}
	defer body.close()
	digest, input := newDigest(options, request), io.Reader(body)
	if !request.filesOnly {
		input = io.TeeReader(body, digest)
	}
	options.IgnoreUnknown = t.Ingest.UnknownFields == table.Ignore
	options.MaxBytes, options.Op = within.bufferBytes, request.op
	if options.Format == rows.CSV {
		options.MaxBytes = min(options.MaxBytes, maxRowTextBytes)
	}
	splitter := rows.NewSplitter(t)
	splitter.Expected = expectedBytes(request) / 2
	// A sender with offsets can split its request, which is better than dead letters.
	if options.Format == eventsFormat && request.Offsets == nil {
		splitter.MaxGroups = txlog.MaxRowPartitions
	}
	fits := func(l limits) bool { return splitter.Bytes <= l.packedBytes && splitter.Values <= l.values }
	add := splitter.Add
	if t.Keyed() {
		options.Keyed, add = &t.Settings, splitter.AddChange
	}
	emit := func(row []byte) error {
		err := add(row)
		switch {
		case len(splitter.Groups()) > txlog.MaxRowPartitions:
			return errPartitions
		case !fits(within):
			return rows.ErrTooLarge
		}
		return err
	}
	var events rows.Events
	if options.Format == eventsFormat {
		events, err = decodeEvents(t, request, input, options, emit)
	} else {
		err = rows.Decode(input, t.Schema, options, emit)
	}
	if err != nil {
		return nil, err
	}
	// Arrow's stream may end before the body does.
	if _, err := io.Copy(io.Discard, input); err != nil {
		return nil, err
	}
	if splitter.Rows == 0 && options.Format != eventsFormat {
		return nil, noRows(options.Format)
	}
	cost, err := splitter.Cost()
	if err != nil {
		return nil, err
	}
	if cost.Chunks > within.chunks {
		return nil, rows.ErrTooLarge
	}
	return &decoded{
		table: t, digest: hex.EncodeToString(digest.Sum(nil)), splitter: splitter, cost: cost, events: events,
		fitStream: fits(smallLimits) && cost.Chunks <= smallLimits.chunks, release: func() {},
	}, nil
}

func noRows(format rows.Format) error {
	if format == rows.CSV {
		return fault.Invalidf("the body has no rows below its header; curl keeps line breaks only with --data-binary")
	}
	return fault.Invalidf("the body has no rows")
}

// newDigest goes by the body and not by the packed rows, so that no change to the table comes between a request and its
// resend. It is stored, so it must not change. BLAKE2 takes half the time of SHA-256 where that has no hardware.
func newDigest(options rows.Options, request *Request) hash.Hash {
	digest, _ := blake2b.New256(nil) // only a key can be at fault
	head := fmt.Appendf(nil, "%s %d", options.Format, options.Delimiter)
	for _, move := range request.Offsets {
		head = fmt.Appendf(head, " %q %d %d", move.Source, move.From, move.To)
	}
	if request.op != packed.Upsert {
		head = fmt.Appendf(head, " %s", packed.OpNames[request.op])
	}
	digest.Write(append(head, '\n'))
	return digest
}
