package iceberg

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

const (
	avroMagic = "Obj\x01"
	syncBytes = 16
	// maxListed is far more manifests than Weir lists for any table.
	maxListed = 200_000
)

// checkInflation refuses a manifest list whose blocks count too many records. The library would hold them all at once.
func checkInflation(data []byte) error {
	if !bytes.HasPrefix(data, []byte(avroMagic)) || len(data) < len(avroMagic)+syncBytes {
		return nil // the library says what is wrong
	}
	// The marker that ends the file also ends its header and every block.
	blocks := bytes.Split(data, data[len(data)-syncBytes:])
	var records int64
	for _, block := range blocks[1:] {
		count, _ := binary.Varint(block)
		records += min(max(count, 0), maxListed+1)
		if records > maxListed {
			return fmt.Errorf("it lists more than %d manifests", maxListed)
		}
	}
	return nil
}
