package ingest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/fault"
)

// decompress fails with rows.ErrTooLarge before it holds more than maxBytes.
func decompress(body []byte, encoding string, maxBytes int) (plain []byte, err error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return body, nil
	case "gzip":
		plain, err = gunzip(body, maxBytes)
	case "zstd":
		plain, err = unzstd(body, maxBytes)
	default:
		return nil, fault.Invalidf("Content-Encoding %.20q is not supported: use gzip or zstd", encoding)
	}
	if err != nil && !errors.Is(err, rows.ErrTooLarge) {
		return nil, fault.Invalidf("the body is not valid %s: %v", encoding, err)
	}
	return plain, err
}

func gunzip(body []byte, maxBytes int) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// The last four bytes claim the size, and deflate cannot do better than this.
	const maxRatio = 1032
	claimed := int(binary.LittleEndian.Uint32(body[len(body)-4:]))
	plain := bytes.NewBuffer(make([]byte, 0, min(claimed, maxRatio*len(body), maxBytes)+2*bytes.MinRead))
	_, err = plain.ReadFrom(io.LimitReader(reader, int64(maxBytes)+1))
	if plain.Len() > maxBytes {
		return nil, rows.ErrTooLarge
	}
	return plain.Bytes(), err
}

func unzstd(body []byte, maxBytes int) ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(maxBytes)))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	plain, err := decoder.DecodeAll(body, nil)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return nil, rows.ErrTooLarge
	}
	return plain, err
}
