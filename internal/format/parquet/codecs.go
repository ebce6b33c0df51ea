package parquet

import (
	"encoding/binary"
	"errors"
	"sync"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/weir/weir/internal/model/table"
)

// The library has one table of codecs for the whole program.
func init() {
	codecs := compress.Codecs
	registered := func(name compress.Compression) compress.Codec {
		codec, _ := compress.GetCodec(name) // these are built in
		return codec
	}
	compress.RegisterCodec(codecs.Snappy, fastSnappy{registered(codecs.Snappy)})
	compress.RegisterCodec(codecs.Lz4, hadoopLZ4{registered(codecs.Lz4Raw)})
	compress.RegisterCodec(codecs.Zstd, boundedZstd{registered(codecs.Zstd)})
	for _, name := range []compress.Compression{codecs.Snappy, codecs.Gzip, codecs.Brotli, codecs.Lz4, codecs.Lz4Raw} {
		compress.RegisterCodec(name, emptyTolerant{registered(name)})
	}
}

// A decoder gets a buffer of the size that a page's header gives, and must not go by what the data itself claims.
var errPageSize = errors.New("it is larger than its header says")

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true)) // only an option can be at fault
	return decoder
})

type boundedZstd struct{ compress.Codec }

func (boundedZstd) DecodeWithError(dst, src []byte) ([]byte, error) {
	return zstdDecoder().DecodeAll(src, dst[:0])
}

// FastestLevel is zstd's. Parquet's encodings leave a harder search little to find.
const FastestLevel = 1

// Compression gives the library's name for a table's codec. No codec is Snappy, as in the first release.
func Compression(codec table.Codec) compress.Compression {
	if codec == table.Zstd {
		return compress.Codecs.Zstd
	}
	return compress.Codecs.Snappy
}

// fastSnappy writes the same format as the library's Snappy, whose harder search for matches
// saves 1% of a merge's size and costs 5% of its time.
type fastSnappy struct{ compress.Codec }

func (fastSnappy) EncodeLevel(dst, src []byte, _ int) []byte { return s2.EncodeSnappy(dst, src) }

func (c fastSnappy) DecodeWithError(dst, src []byte) ([]byte, error) {
	size, err := s2.DecodedLen(src)
	if err == nil && size > len(dst) {
		return nil, errPageSize
	}
	return compress.Decode(c.Codec, dst, src)
}

// emptyTolerant reads a version 2 page of nulls, whose values some writers give no bytes at all.
type emptyTolerant struct{ compress.Codec }

func (c emptyTolerant) DecodeWithError(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	if dst == nil {
		dst = []byte{} // the library takes nil for a buffer of any size
	}
	return compress.Decode(c.Codec, dst, src)
}

// hadoopLZ4 reads the deprecated codec LZ4, which is blocks in Hadoop's frames or, from some writers, one bare block.
type hadoopLZ4 struct{ compress.Codec }

func (hadoopLZ4) DecodeWithError(dst, src []byte) ([]byte, error) {
	size, ok := decodeHadoopFrames(dst, src)
	if ok {
		return dst[:size], nil
	}
	size, err := lz4.UncompressBlock(src, dst)
	return dst[:max(size, 0)], err
}

// decodeHadoopFrames reads frames that give their decoded size, and then blocks that each follow their own size.
func decodeHadoopFrames(dst, src []byte) (size int, ok bool) {
	const lengthBytes = 4
	for len(src) >= lengthBytes {
		frameEnd := size + int(binary.BigEndian.Uint32(src))
		src = src[lengthBytes:]
		for size < frameEnd {
			if frameEnd > len(dst) || len(src) < lengthBytes {
				return 0, false
			}
			blockEnd := lengthBytes + int(binary.BigEndian.Uint32(src))
			if blockEnd > len(src) {
				return 0, false
			}
			n, err := lz4.UncompressBlock(src[lengthBytes:blockEnd], dst[size:frameEnd])
			if err != nil {
				return 0, false
			}
			size += n
			src = src[blockEnd:]
		}
	}
	return size, len(src) == 0 && size == len(dst)
}

// DeltaEncodings store differences between values. They have nothing to do with Delta tables.
var DeltaEncodings = []pq.Encoding{pq.Encodings.DeltaBinaryPacked, pq.Encodings.DeltaByteArray, pq.Encodings.DeltaLengthByteArray}
