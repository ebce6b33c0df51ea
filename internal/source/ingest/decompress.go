package ingest

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/fault"
)

// plainBody is a request's body as it is decompressed, so that it need not be in memory whole.
type plainBody struct {
	io.Reader
	encoding string
	// left is how many more bytes it may have.
	left  int
	close func()
}

func isCompressed(request *Request) bool {
	return request.ContentEncoding != "" && !strings.EqualFold(request.ContentEncoding, "identity")
}

// expectedBytes is about the size of the body once it is decompressed, if it is to be believed.
func expectedBytes(request *Request) int {
	const gzipTrailerBytes, usualRatio = 8, 5
	body := request.Body
	var header zstd.Header
	switch {
	case !isCompressed(request):
		return len(body)
	case strings.EqualFold(request.ContentEncoding, "gzip") && len(body) > gzipTrailerBytes:
		return max(len(body), int(binary.LittleEndian.Uint32(body[len(body)-4:])))
	case header.Decode(body) == nil && header.HasFCS:
		return max(len(body), int(min(header.FrameContentSize, math.MaxInt32)))
	}
	return usualRatio * len(body)
}

// openBody returns a reader that fails with rows.ErrTooLarge beyond the limits.
func openBody(request *Request, within limits) (body *plainBody, err error) {
	// From a buffer, zstd decodes a small body in one go.
	sent := bytes.NewBuffer(request.Body)
	body = &plainBody{Reader: sent, encoding: request.ContentEncoding, left: within.bodyBytes, close: func() {}}
	switch strings.ToLower(request.ContentEncoding) {
	case "", "identity":
	case "gzip":
		body.Reader, err = gzip.NewReader(sent)
	case "zstd":
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(sent, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(within.bufferBytes)))
		body.Reader, body.close = decoder, decoder.Close
	default:
		return nil, fault.Invalidf("Content-Encoding %.20q is not supported: use gzip or zstd", request.ContentEncoding)
	}
	if err != nil {
		return nil, body.explain(err)
	}
	return body, nil
}

func (b *plainBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.left -= n
	switch {
	case b.left < 0:
		return n, rows.ErrTooLarge
	case err == nil || err == io.EOF:
		return n, err
	}
	return n, b.explain(err)
}

func (b *plainBody) explain(err error) error {
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return rows.ErrTooLarge
	}
	return fault.Invalidf("the body is not valid %s: %v", b.encoding, err)
}
