package parquet

import (
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
)

// The library has one table of codecs for the whole program.
func init() {
	codec, err := compress.GetCodec(compress.Codecs.Snappy)
	if err == nil {
		compress.RegisterCodec(compress.Codecs.Snappy, fastSnappy{codec})
	}
}

// fastSnappy writes the same format as the library's Snappy, whose harder search for matches
// saves 1% of a merge's size and costs 5% of its time.
type fastSnappy struct{ compress.Codec }

func (fastSnappy) EncodeLevel(dst, src []byte, _ int) []byte { return s2.EncodeSnappy(dst, src) }
