package consumer

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/format/records"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/table"
)

// positionColumn orders the changes from Postgres.
const positionColumn = "_position"

var metadataColumns = schema.Schema{
	{Name: "_key", Type: schema.Named("string")}, {Name: "_timestamp", Type: schema.Named("timestamp")},
	{Name: "_partition", Type: schema.Named("integer")}, {Name: "_offset", Type: schema.Named("long")},
}

var errTooLarge = errors.New("it is too large")

// event is what a record does to a table. The zero event does nothing.
type event struct {
	records.Change
	// key is the record's, if that is needed and can be read.
	key records.Value
	// fault is why the record is kept as it came, if so. clipped keeps only its start.
	fault   error
	clipped bool
	// tombstone is set for a record without a value.
	tombstone bool
}

func (e *event) hasRow() bool { return e.Row.JSON != nil || e.fault != nil }

// badRecord is an error that is the record's own.
type badRecord struct{ error }

// read decodes a key or a value.
func (c *consumer) read(ctx context.Context, data []byte) (value records.Value, err error) {
	const headerBytes = 5
	hasSchemaID := len(data) >= headerBytes && data[0] == 0
	switch {
	case hasSchemaID && c.Format != JSON && c.Registry != nil:
		return c.Registry.read(ctx, int(binary.BigEndian.Uint32(data[1:])), data[headerBytes:])
	case hasSchemaID:
		err = errors.New("it may be Avro, which needs --registry and another --format than json")
	case c.Format == Avro:
		err = errors.New("it does not start with a schema's id")
	default:
		value, err = c.json.Read(data)
	}
	if err != nil {
		return value, badRecord{err}
	}
	return value, nil
}

// decode fails only if the record may be sound.
func (c *consumer) decode(ctx context.Context, record *kgo.Record) (e event, err error) {
	if record.Attrs.IsControl() {
		return e, nil
	}
	e.tombstone = record.Value == nil
	if record.Key != nil && (c.Metadata || e.tombstone && c.Format != Debezium) {
		if e.key, err = c.readKey(ctx, record); err != nil {
			return e, err
		}
	}
	if e.tombstone {
		return e, nil
	}
	e.Row, err = c.read(ctx, record.Value)
	bad, isBad := errors.AsType[badRecord](err)
	switch {
	case isBad:
		e.fault = bad.error
	case err != nil:
		return e, err
	case c.Format == Debezium && e.Row.JSON.Kind() == 'n':
		e.Row = records.Value{} // a tombstone in an envelope
	case c.Format == Debezium:
		e.Change, e.fault = records.ReadChange(e.Row)
	case e.Row.JSON.Kind() != '{':
		e.Row, e.fault = records.Value{}, errors.New("it is no object")
	}
	return e, nil
}

// readKey takes one that is not in the topic's format as text, or as base64 if it is not that either.
func (c *consumer) readKey(ctx context.Context, record *kgo.Record) (records.Value, error) {
	key, err := c.read(ctx, record.Key)
	_, isBad := errors.AsType[badRecord](err)
	if !isBad {
		return key, err
	}
	text := string(record.Key)
	if !utf8.ValidString(text) {
		text = base64.StdEncoding.EncodeToString(record.Key)
	}
	return records.Value{JSON: strictjson.AppendText(nil, text)}, nil
}

// fit makes an event one that the table can take.
func (s *session) fit(e event) event {
	keyed := s.target.keyed()
	switch {
	case e.fault != nil:
	case e.tombstone && keyed && s.Format != Debezium: // Debezium has sent a delete before it
		e.Op, e.Row = packed.Delete, s.keyAsRow(e.key)
	case s.Format != Debezium || !e.hasRow():
	case !keyed && !e.Inserts:
		e.fault = errors.New("it changes rows, and the table has no key")
	case !keyed:
		e.Op = packed.Upsert
	case e.Position.LastCommit == 0 && s.target.sequenceBy == positionColumn:
		e.fault = errors.New("it has no source.lsn, by which the table's changes are ordered")
	case e.Op == packed.Truncate && s.partitions > 1 && s.target.sequenceBy != positionColumn:
		e.fault = errors.New("a truncation cannot be ordered with the changes in other partitions, unless the table's sequenceBy is " + positionColumn)
	}
	return e
}

func (s *session) keyAsRow(key records.Value) records.Value {
	if key.JSON.Kind() == '{' {
		return records.Value{JSON: key.AppendTo(nil)}
	}
	row := []byte{'{'}
	if key.JSON != nil {
		row = key.AppendTo(strictjson.AppendName(row, s.target.key[0]))
	}
	return records.Value{JSON: append(row, '}')}
}

// order gives a change its sequence, and returns the position of the partition's newest snapshot. A transaction that was open during
// a snapshot comes after it, although its place in the log may be before.
func (e *event) order(snapshot int64) (int64, error) {
	at := &e.Position.LastCommit
	if e.Snapshot && *at > 0 && *at < snapshot {
		return 0, stopf("a snapshot has the log position %d, which is before the last one's, %d. The database has been replaced, "+
			"so its changes cannot be ordered with the table's rows: consume a new topic into a new table", *at, snapshot)
	}
	*at = max(*at, snapshot)
	if e.Snapshot {
		return *at, nil
	}
	return snapshot, nil
}

// appendEvent adds a line for it. Weir's own members come first, so that it is a record's namesake that gets rescued.
func (s *session) appendEvent(body []byte, e *event, record *kgo.Record) []byte {
	if !e.hasRow() {
		return body
	}
	body = append(body, '{')
	// With its key, a bad record would replace a good row.
	if s.Metadata && (e.fault == nil || !s.target.keyed()) {
		body = appendMetadata(body, e.key, record)
	}
	if e.fault != nil {
		return append(appendRaw(body, e, record), "}\n"...)
	}
	if e.Op == packed.Delete || s.Format == Debezium && s.target.keyed() {
		body = strictjson.AppendText(strictjson.AppendName(body, table.OpField), packed.OpNames[e.Op])
	}
	if s.Format == Debezium && s.target.hasPosition {
		body = strictjson.AppendText(strictjson.AppendName(body, positionColumn), e.Position.String())
	}
	if e.Inserts && e.Unavailable != nil {
		body = appendFault(body, record, fmt.Errorf("its key has changed, and Postgres has not sent the values of %q", e.Unavailable))
	}
	return append(joined(body, e.Row.AppendTo), '\n')
}

// joined ends an object with the members of another.
func joined(object []byte, appendOther func([]byte) []byte) []byte {
	start := len(object)
	if object[start-1] == '{' {
		return appendOther(object[:start-1])
	}
	object = appendOther(object)
	object[start] = ','
	if bytes.TrimSpace(object[start+1:])[0] == '}' {
		object[start] = ' '
	}
	return object
}

func appendMetadata(body []byte, key records.Value, record *kgo.Record) []byte {
	if key.JSON == nil {
		key.JSON = []byte("null")
	}
	body = key.AppendTo(strictjson.AppendName(body, "_key"))
	body = strictjson.AppendText(strictjson.AppendName(body, "_timestamp"), record.Timestamp.UTC().Format(time.RFC3339Nano))
	return fmt.Appendf(body, `,"_partition":%d,"_offset":%d`, record.Partition, record.Offset)
}

func appendRaw(body []byte, e *event, record *kgo.Record) []byte {
	value := record.Value
	if e.clipped {
		value = value[:min(len(value), clippedBytes)]
	}
	body = strictjson.AppendText(strictjson.AppendName(body, rows.RawField), string(bytes.ToValidUTF8(value, []byte("\ufffd"))))
	if !utf8.Valid(value) {
		body = strictjson.AppendText(strictjson.AppendName(body, rows.RawBase64Field), base64.StdEncoding.EncodeToString(value))
	}
	return appendFault(body, record, e.fault)
}

func appendFault(body []byte, record *kgo.Record, cause error) []byte {
	text := fmt.Sprintf("the record %d of partition %d of %s: %v", record.Offset, record.Partition, record.Topic, cause)
	return strictjson.AppendText(strictjson.AppendName(body, rows.RawErrorField), ident.Clip(text, 1000))
}
