package objectkey

import (
	"encoding/binary"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/internal/model/ident"
)

// Delta's protocol fixes the name of a vector's object, and Trino takes only letters and digits in that of its folder.
const vectorMark = "deletion_vector_"

// VectorFolder is the one below a table's location that has its deletion vectors.
func VectorFolder(tableID string) string { return "dv" + tableID }

// NewVectorID makes a UUID of version 7 for a batch that was read at a time. So vectors are listed oldest first, and the fence
// that guards a batch guards them too.
func NewVectorID(read time.Time) string {
	id := uuid.New()
	copy(id[:6], binary.BigEndian.AppendUint64(nil, uint64(read.UnixMilli()))[2:])
	id[6] = id[6]&0x0f | 0x70
	return id.String()
}

// Vector is the path of a vector's object.
func Vector(tableID, id string) string { return VectorFolder(tableID) + "/" + vectorMark + id + ".bin" }

// ErasureFolder has the vectors that tell an erasure's jobs which rows to leave out.
func ErasureFolder(tableID, id string) string { return VectorFolder(tableID) + "/erasure-" + id + "/" }

// NewPositionDeletes gives a path that was never used to a vector's copy for Iceberg. It is deleted with the vector.
func NewPositionDeletes(tableID, id string) string {
	return VectorFolder(tableID) + "/" + vectorMark + id + "-" + ident.NewID() + ".parquet"
}

// VectorIn returns the id in the key of a vector or of its copy, and a time before which its batch was read.
func VectorIn(key string) (id string, readBy time.Time, ok bool) {
	const idBytes = 36
	name, ok := strings.CutPrefix(path.Base(key), vectorMark)
	parsed, err := uuid.Parse(name[:min(len(name), idBytes)])
	return parsed.String(), time.UnixMilli(int64(binary.BigEndian.Uint64(parsed[:])>>16) + 1), ok && err == nil
}
