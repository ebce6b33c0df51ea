package delta

import (
	"fmt"
	"net/url"
	"path"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/format/vector"
)

// SourceVector describes a deletion vector that another writer has stored. The zero value stands for none.
type SourceVector deletionVector

// ID tells it from the other vectors of its file. It is empty for none.
func (v SourceVector) ID() string {
	if v.StorageType == "" {
		return ""
	}
	return fmt.Sprint(v.StorageType, v.Path, "@", v.Offset)
}

// Locator gives the path below a table's folder of an absolute URL, if it lies there.
type Locator func(at *url.URL) (path string, inside bool)

// PartReader reads up to length bytes of the object at a path below a table's folder.
type PartReader func(path string, offset, length int64) ([]byte, error)

// Read returns the positions that a file of so many rows has lost.
func (v SourceVector) Read(fileRows int64, locate Locator, read PartReader) (*roaring64.Bitmap, error) {
	positions, err := v.decode(locate, read)
	switch {
	case err != nil:
		return nil, err
	case int64(positions.GetCardinality()) != v.Rows:
		return nil, fmt.Errorf("%w: it has %d rows, and the log says %d", vector.ErrDamaged, positions.GetCardinality(), v.Rows)
	case v.Rows > 0 && positions.Maximum() >= uint64(fileRows):
		return nil, fmt.Errorf("%w: it deletes the row %d of %d", vector.ErrDamaged, positions.Maximum(), fileRows)
	}
	return positions, nil
}

func (v SourceVector) decode(locate Locator, read PartReader) (*roaring64.Bitmap, error) {
	if v.Offset < 0 || v.Bytes < 0 {
		return nil, vector.ErrDamaged
	}
	if v.StorageType == "i" {
		padded := fromZ85(v.Path)
		return vector.DecodeData(padded[:min(len(padded), int(v.Bytes))])
	}
	at, err := v.path(locate)
	if err != nil {
		return nil, err
	}
	frame, err := read(at, int64(v.Offset), int64(v.Bytes)+vector.FrameBytes)
	if err != nil {
		return nil, fmt.Errorf("reading its deletion vector: %w", err)
	}
	return vector.DecodeFrame(frame)
}

func (v SourceVector) path(locate Locator) (below string, err error) {
	var inside bool
	switch v.StorageType {
	case "u":
		folder := v.Path[:max(0, len(v.Path)-z85UUIDBytes)]
		id, err := uuid.FromBytes(fromZ85(v.Path[len(folder):]))
		if err != nil {
			return "", fmt.Errorf("%w: %.200q ends in no UUID", vector.ErrDamaged, v.Path)
		}
		below, inside = path.Join(folder, "deletion_vector_"+id.String()+".bin"), true
	case "p":
		at, err := url.Parse(v.Path)
		if err == nil {
			below, inside = locate(at)
		}
	default:
		return "", fmt.Errorf("its deletion vector has the storage type %.20q, and Weir knows only u, i and p", v.StorageType)
	}
	if !inside || !staysInside(below) {
		return "", fmt.Errorf("its deletion vector %.200q does not lie in the table's folder, as with a shallow clone", v.Path)
	}
	return below, nil
}
