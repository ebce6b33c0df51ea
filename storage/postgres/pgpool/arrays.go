package pgpool

import (
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// useFastArrays replaces pgx's encoding of the arrays that carry every batch. That boxes each element and grows its
// buffer by small steps, all while the head row is held.
func useFastArrays(types *pgtype.Map) {
	register(types, "_text", pgtype.TextOID, func(s string) int { return len(s) },
		func(buf []byte, s string) []byte { return append(buf, s...) })
	register(types, "_int8", pgtype.Int8OID, func(int64) int { return 8 },
		func(buf []byte, n int64) []byte { return binary.BigEndian.AppendUint64(buf, uint64(n)) })
	register(types, "_bytea", pgtype.ByteaOID, func(b []byte) int {
		if b == nil {
			return null
		}
		return len(b)
	}, func(buf, b []byte) []byte { return append(buf, b...) })
}

// null is the length of an element that is NULL.
const null = -1

func register[T any](types *pgtype.Map, name string, element int, length func(T) int, put func([]byte, T) []byte) {
	usual, _ := types.TypeForName(name)
	types.RegisterType(&pgtype.Type{Name: name, OID: usual.OID, Codec: &arrayCodec[T]{usual.Codec, element, length, put}})
}

// arrayCodec writes a []T in Postgres's binary form, and leaves all else to the usual codec.
type arrayCodec[T any] struct {
	pgtype.Codec
	element int
	length  func(T) int
	put     func([]byte, T) []byte
}

func (c *arrayCodec[T]) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	_, ours := value.([]T)
	if ours && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.Codec.PlanEncode(types, oid, format, value)
}

func (c *arrayCodec[T]) Encode(value any, buf []byte) ([]byte, error) {
	items, _ := value.([]T)
	if items == nil {
		return nil, nil
	}
	// Dimensions, flags (which Postgres works out again), the elements' type, their count and the first index.
	header := [...]int{1, 0, c.element, len(items), 1}
	size := 4 * (len(header) + len(items))
	for _, item := range items {
		size += max(0, c.length(item))
	}
	buf = slices.Grow(buf, size)
	for _, field := range header {
		buf = binary.BigEndian.AppendUint32(buf, uint32(field))
	}
	for _, item := range items {
		buf = c.put(binary.BigEndian.AppendUint32(buf, uint32(c.length(item))), item)
	}
	return buf, nil
}
