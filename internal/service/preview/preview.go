// Package preview shows a few of a table's rows, in bounded time and memory.
package preview

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/upsert"
	"github.com/weir/weir/internal/service/deletes"
	"github.com/weir/weir/internal/service/read"
)

const (
	maxRows, maxFiles = 1000, 100
	// maxBytes is the size of JSON from which no more rows are read.
	maxBytes = 4 << 20
	timeout  = 20 * time.Second
)

var errEnough = errors.New("there are enough rows")

// DB is what the service asks of Postgres.
type DB interface {
	NewestFiles(ctx context.Context, tableID string, limit int) ([]*datafile.Live, error)
}

// Service reads rows.
type Service struct {
	DB      DB
	Read    *read.Service
	Deletes *deletes.Service
}

// written waits for the table's rows first, so that one which is stuck keeps no turn at reading from the others.
func (s *Service) written(ctx context.Context, t *table.Table, takeTurn func() error) (*table.Table, error) {
	t, err := s.Read.Written(ctx, t)
	if err != nil {
		return nil, err
	}
	return t, takeTurn()
}

// Newest returns up to limit rows of the newest files, as JSON.
func (s *Service) Newest(ctx context.Context, t *table.Table, limit int, takeTurn func() error) (found []jsontext.Value, err error) {
	if limit < 1 || limit > maxRows {
		return nil, fault.Invalidf("limit must be from 1 to %d", maxRows)
	}
	if t.Schema == nil {
		return nil, fault.Invalidf("the table has no schema, so Weir does not know its rows")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if t, err = s.written(ctx, t, takeTurn); err != nil {
		return nil, err
	}
	files, err := s.DB.NewestFiles(ctx, t.ID, maxFiles)
	layout, size := packed.Layout(t.Schema), 0
	for i := 0; err == nil && i < len(files); i++ {
		err = s.Deletes.LiveRows(ctx, t, &files[i].File, func(row []byte) error {
			found = append(found, rows.AppendJSON(nil, new(packed.Reader(row)), layout))
			size += len(found[len(found)-1])
			if len(found) == limit || size >= maxBytes {
				return errEnough
			}
			return nil
		})
	}
	if errors.Is(err, errEnough) {
		return found, nil
	}
	return found, explain(err)
}

// OfKey returns the row of a key that is given as JSON, if the table has one.
func (s *Service) OfKey(ctx context.Context, t *table.Table, given string, takeTurn func() error) ([]jsontext.Value, error) {
	key, err := parseKey(t, jsontext.Value(strings.TrimSpace(given)))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if t, err = s.written(ctx, t, takeTurn); err != nil {
		return nil, err
	}
	// It is for a patch that a key's row is read.
	all, err := s.Deletes.Stored(ctx, t, []upsert.Row{{Change: packed.Change{Op: packed.Patch}, Key: key}})
	stored := all[key]
	if stored.Row == nil {
		return nil, explain(cmp.Or(err, stored.Unread))
	}
	return []jsontext.Value{rows.AppendJSON(nil, &stored.Row, packed.Layout(t.Schema))}, nil
}

func parseKey(t *table.Table, given jsontext.Value) (string, error) {
	values := []jsontext.Value{given}
	switch {
	case !t.Keyed():
		return "", fault.Invalidf("the table has no key")
	case !given.IsValid() || given.Kind() == '[' && json.Unmarshal(given, &values) != nil:
		return "", fault.Invalidf(`key must be JSON, such as 7, "ann" or [7, "ann"]; a string needs its double quotes`)
	case len(values) != len(t.Key):
		return "", fault.Invalidf("key needs a value for each of the columns %q", t.Key)
	}
	layout := packed.Layout(t.Schema)
	members := make([]packed.Reader, len(t.Schema))
	for i, name := range t.Key {
		position := slices.IndexFunc(t.Schema, func(column schema.Field) bool { return column.Name == name })
		value, fits := rows.ParseAsSent(layout.Fields[position], values[i])
		if !fits || values[i].Kind() == 'n' {
			return "", fault.Invalidf("%.80s is no value of the key's column %q, whose type is %v", values[i], name, t.Schema[position].Type)
		}
		members[position] = value
	}
	ids, _ := t.KeyIDs()
	key, _ := packed.NewKey(t.Schema, ids, 0).Of(packed.AppendStruct(nil, members))
	return string(key), nil
}

func explain(err error) error {
	bad := parquet.BadInputs(err)
	if bad != nil {
		return fault.Errorf(fault.InvalidFile, "the table's file %q cannot be read: %.1000v", bad[0].Name, bad[0].Err)
	}
	return err
}
