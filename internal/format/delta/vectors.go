package delta

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
)

type deletionVector struct {
	StorageType string `json:"storageType"`
	Path        string `json:"pathOrInlineDv"`
	Offset      int32  `json:"offset"`
	Bytes       int32  `json:"sizeInBytes"`
	Rows        int64  `json:"cardinality"`
}

// describe gives nil for the zero vector.
func (e *Encoder) describe(v datafile.Vector) *deletionVector {
	if v.ID == "" {
		return nil
	}
	path := objectkey.VectorFolder(e.table.ID) + z85(uuid.MustParse(v.ID))
	return &deletionVector{StorageType: "u", Path: path, Offset: vector.Offset, Bytes: int32(v.Bytes), Rows: v.Rows}
}

const (
	z85Digits    = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	z85UUIDBytes = 20
)

func z85(id uuid.UUID) string {
	var text [z85UUIDBytes]byte
	for group := range 4 {
		n := binary.BigEndian.Uint32(id[4*group:])
		for i := 4; i >= 0; i-- {
			text[5*group+i], n = z85Digits[n%85], n/85
		}
	}
	return string(text[:])
}

// fromZ85 gives nil for text that is no Z85.
func fromZ85(text string) (data []byte) {
	for group := range slices.Chunk([]byte(text), 5) {
		var n uint32
		for _, char := range group {
			digit := strings.IndexByte(z85Digits, char)
			if digit < 0 || len(group) < 5 {
				return nil
			}
			n = 85*n + uint32(digit)
		}
		data = binary.BigEndian.AppendUint32(data, n)
	}
	return data
}

// removeAll writes the removals of files. Readers tell a file by its path and its vector, so each must name the one that they know.
func (e *Encoder) removeAll(out *lines, paths []string, dataChange bool) {
	var before map[string]datafile.Vector
	if e.hasVectors() && len(paths) > 0 && out.err == nil {
		before, out.err = e.VectorsBefore(paths)
	}
	for _, path := range paths {
		known, isNew := e.vectors[path]
		if !isNew {
			known = before[path]
		}
		out.write(action{Remove: &remove{Path: escapePath(path), DeletionTimestamp: e.step.At.UnixMilli(), DataChange: dataChange, Vector: e.describe(known)}})
	}
}

func (e *Encoder) hasVectors() bool { return slices.Contains(e.features, table.VectorsFeature) }
