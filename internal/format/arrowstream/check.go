package arrowstream

import (
	"errors"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/weir/weir/internal/model/schema"
)

const (
	// maxDescribedBytes bounds the names, keys and fields of a stream, where each field or key counts for itemBytes more.
	maxDescribedBytes, itemBytes = 16 << 20, 256
	// A map takes two levels.
	maxDepth = 2*schema.MaxDepth - 1
)

var errIntricate = errors.New("its schema or metadata is too large, or nested too deeply")

// checker bounds the numbers in the metadata of one stream.
type checker struct {
	// bytesLeft is how much more the stream may describe.
	bytesLeft int
	// These count the arrays of string or binary views in a batch of rows, and in each dictionary by its id.
	batchViews      int
	dictionaryViews map[int64]int
}

func (c *checker) check(message flatTable) (err error) {
	if err := c.checkKeys(message, messageKeys); err != nil {
		return err
	}
	header := message.table(messageHeader)
	switch message.GetByteSlot(slot(messageKind), 0) {
	case schemaMessage:
		c.batchViews, err = c.checkFields(header, schemaFields, 0)
		return errors.Join(err, c.checkKeys(header, schemaKeys))
	case dictionaryMessage:
		id := header.GetInt64Slot(slot(dictionaryID), 0)
		return checkVariadicCounts(header.table(dictionaryData), c.dictionaryViews[id])
	case batchMessage:
		return checkVariadicCounts(header, c.batchViews)
	}
	return errNoStream
}

func (c *checker) describe(sizeBytes int) error {
	c.bytesLeft -= sizeBytes
	if c.bytesLeft < 0 {
		return errIntricate
	}
	return nil
}

func (c *checker) checkKeys(owner flatTable, index int) error {
	for i := range owner.length(index) {
		pair := owner.item(index, i)
		if err := c.describe(itemBytes + pair.length(0) + pair.length(1)); err != nil {
			return err
		}
	}
	return nil
}

// checkFields returns how many views the fields have outside dictionaries.
func (c *checker) checkFields(owner flatTable, index, depth int) (views int, err error) {
	if depth > maxDepth {
		return 0, errIntricate
	}
	for i := range owner.length(index) {
		field := owner.item(index, i)
		fieldViews, err := c.checkField(field, depth)
		if err != nil {
			return 0, err
		}
		if field.offset(fieldDictionary) == 0 {
			views += fieldViews
			continue
		}
		encoding := field.table(fieldDictionary)
		id := encoding.GetInt64Slot(slot(dictionaryID), 0)
		c.dictionaryViews[id] = max(c.dictionaryViews[id], fieldViews)
	}
	return views, nil
}

func (c *checker) checkField(field flatTable, depth int) (views int, err error) {
	size := itemBytes + field.length(fieldName)
	switch field.GetByteSlot(slot(fieldKind), 0) {
	case timestampKind:
		size += field.table(fieldType).length(timestampZone)
	case binaryViewKind, stringViewKind:
		views = 1
	case unionKind:
		return 0, errors.New("it has a union, which no column can hold")
	}
	if err := errors.Join(c.describe(size), c.checkKeys(field, fieldKeys)); err != nil {
		return 0, errIntricate
	}
	childViews, err := c.checkFields(field, fieldChildren, depth+1)
	return views + childViews, err
}

func checkVariadicCounts(batch flatTable, views int) error {
	const bufferBytes, countBytes = 16, 8
	// The library takes a count for each view, even from beyond the end of the list.
	if batch.length(batchVariadicCounts) < views {
		return errors.New("a batch does not count the buffers of all its views")
	}
	left := int64(min(batch.length(batchBuffers), len(batch.Bytes)/bufferBytes))
	for i := range batch.length(batchVariadicCounts) {
		count := batch.GetInt64(batch.Vector(batch.offset(batchVariadicCounts)) + flatbuffers.UOffsetT(i*countBytes))
		if count < 0 || count > left {
			return errors.New("a batch counts more buffers than it has")
		}
		left -= count
	}
	return nil
}
