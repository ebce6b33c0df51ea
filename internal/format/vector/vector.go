// Package vector stores deletion vectors as Delta's protocol describes them, one to an object.
package vector

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
)

// An object has its format's version, the size of the data, the data, and their checksum. The data are a magic number and the bitmap.
const (
	formatVersion = 1
	// Offset is where the size lies.
	Offset = 1
	// FrameBytes are those of the size and the checksum.
	FrameBytes = 8
	magic      = 1681511377
)

// ErrDamaged says that an object is not the vector that was recorded.
var ErrDamaged = errors.New("the deletion vector is damaged")

// Encode makes the object of a vector with the given id. It may compress the bitmap in place.
func Encode(id string, positions *roaring64.Bitmap) (datafile.Vector, []byte) {
	positions.RunOptimize()
	data := bytes.NewBuffer(binary.LittleEndian.AppendUint32(nil, magic))
	_, _ = positions.WriteTo(data) // a buffer takes all
	object := binary.BigEndian.AppendUint32([]byte{formatVersion}, uint32(data.Len()))
	object = binary.BigEndian.AppendUint32(append(object, data.Bytes()...), crc32.ChecksumIEEE(data.Bytes()))
	return datafile.Vector{ID: id, Bytes: int64(data.Len()), Rows: int64(positions.GetCardinality())}, object
}

// Decode reads an object that Encode has made.
func Decode(object []byte) (*roaring64.Bitmap, error) {
	if len(object) < Offset || object[0] != formatVersion {
		return nil, ErrDamaged
	}
	return DecodeFrame(object[Offset:])
}

// DecodeFrame reads the data between their size and their checksum. Other writers put many frames into one object.
func DecodeFrame(frame []byte) (*roaring64.Bitmap, error) {
	if len(frame) < FrameBytes {
		return nil, ErrDamaged
	}
	data, sum := frame[4:len(frame)-4], frame[len(frame)-4:]
	if binary.BigEndian.Uint32(sum) != crc32.ChecksumIEEE(data) {
		return nil, ErrDamaged
	}
	return DecodeData(data)
}

// DecodeData reads the magic number and the bitmap.
func DecodeData(data []byte) (*roaring64.Bitmap, error) {
	if len(data) < 4 || binary.LittleEndian.Uint32(data) != magic {
		return nil, ErrDamaged
	}
	positions := roaring64.New()
	if _, err := positions.ReadFrom(bytes.NewReader(data[4:])); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return positions, nil
}

// Objects is what Read asks of a table's location.
type Objects interface {
	Get(ctx context.Context, at objectkey.Location, maxBytes int64) ([]byte, error)
}

// Read returns the positions of one of a table's vectors, which may be the zero one.
func Read(ctx context.Context, store Objects, t *table.Table, v datafile.Vector) (*roaring64.Bitmap, error) {
	if v.ID == "" {
		return roaring64.New(), nil
	}
	return ReadAt(ctx, store, t.Location.Join(objectkey.Vector(t.ID, v.ID)), v.Rows)
}

// ReadAt returns the positions in an object, of which there must be so many.
func ReadAt(ctx context.Context, store Objects, at objectkey.Location, rows int64) (*roaring64.Bitmap, error) {
	object, err := store.Get(ctx, at, math.MaxInt32)
	if err != nil {
		return nil, fmt.Errorf("reading a deletion vector: %w", err)
	}
	positions, err := Decode(object)
	if err == nil && int64(positions.GetCardinality()) != rows {
		err = ErrDamaged
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", at, err)
	}
	return positions, nil
}
