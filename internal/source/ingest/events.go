package ingest

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/service/tables"
)

// MaxEventsBytes bounds a body of events as it is sent.
const MaxEventsBytes = 32 << 20

// maxAddedColumns is how wide senders can make a table, counting the fields of nested columns.
const maxAddedColumns = 1000

// eventsFormat keeps the digest of events apart from that of the same body as rows.
const eventsFormat rows.Format = "events"

var rescuedColumn = schema.Field{Name: table.RescuedColumn, Type: schema.Named("string")}

// EventsReceipt is the answer to events. Rescued counts values, and DeadLetters events.
type EventsReceipt struct {
	txlog.Receipt
	Rescued, DeadLetters int64
	AddedColumns         []string
}

// AppendEvents is Append for JSON of which no content is refused. Shippers take a 202 for final, so it fails if there is no verdict yet.
func (s *Service) AppendEvents(ctx context.Context, t *table.Table, request Request, deadline <-chan struct{}) (EventsReceipt, error) {
	request.events = true
	receipt, commit, err := s.submit(ctx, t, &request, deadline)
	if receipt.Status == txlog.Accepted {
		return EventsReceipt{}, fault.Errorf(fault.Unavailable, "the events are queued as %q, and have no verdict yet", receipt.ID)
	}
	answer := EventsReceipt{Receipt: receipt, AddedColumns: request.addedColumns}
	answer.Rescued, answer.DeadLetters = commit.Salvage().Totals()
	return answer, err
}

// CreateFor makes a missing table with the columns of some events, or finds the one that another sender has just made.
func (s *Service) CreateFor(ctx context.Context, name string, request *Request) (*table.Table, error) {
	empty := &table.Table{Settings: table.DefaultSettings()}
	empty.Ingest.UnknownFields = table.Add
	d, err := s.decodeInTurn(ctx, empty, request, rows.Options{Format: eventsFormat})
	if err != nil {
		return nil, err
	}
	d.release()
	columns, added := withFields(&empty.Settings, d.events.Found)
	if columns == nil {
		columns, added = schema.Schema{rescuedColumn}, []string{rescuedColumn.Name}
	}
	t, created, err := s.Tables.Create(ctx, name, func(definition *table.Definition) error {
		definition.Schema, definition.Ingest.UnknownFields = columns, table.Add
		return nil
	})
	if fault.Is(err, fault.TableExists) {
		return s.Cache.Fresh(ctx, name)
	}
	if created {
		request.addedColumns = added
		s.Metrics.AddedColumns.Add(float64(len(added)))
	}
	return t, err
}

// readEvents decodes a request again for as long as that gives the table more columns.
func (s *Service) readEvents(ctx context.Context, t *table.Table, request *Request) (*decoded, error) {
	for {
		d, err := s.decodeInTurn(ctx, t, request, rows.Options{Format: eventsFormat})
		if err != nil {
			return nil, err
		}
		wanted := d.events.Found
		_, added := withFields(&t.Settings, wanted)
		// A new field may take what would have been rescued.
		if added == nil && d.events.LacksColumn {
			wanted, added = schema.Schema{rescuedColumn}, []string{rescuedColumn.Name}
		}
		if added == nil {
			return d, nil
		}
		d.release()
		before := t
		if t, err = s.addColumns(ctx, t, request, wanted); err != nil {
			return nil, err
		}
		if t.Schemas.CurrentID == before.Schemas.CurrentID && t.Ingest == before.Ingest {
			return nil, fault.Errorf(fault.Unavailable, "the table cannot be given the columns %q", added)
		}
	}
}

// addColumns leaves alone a field that another sender has added first, whatever its type.
func (s *Service) addColumns(ctx context.Context, t *table.Table, request *Request, found schema.Schema) (*table.Table, error) {
	var added []string
	t, err := s.Tables.Alter(ctx, t.ID, tables.Alteration{By: request.Author.By, Patch: func(d *table.Definition) error {
		added = nil
		if d.Ingest.UnknownFields == table.Add || found[0].Name == rescuedColumn.Name {
			d.Schema, added = withFields(&d.Settings, found)
		}
		return nil
	}})
	if err == nil {
		request.addedColumns = append(request.addedColumns, added...)
		s.Metrics.AddedColumns.Add(float64(len(added)))
	}
	return t, err
}

func decodeEvents(t *table.Table, request *Request, input io.Reader, options rows.Options, emit func([]byte) error) (rows.Events, error) {
	text := request.Body
	var err error
	if isCompressed(request) {
		text, err = io.ReadAll(io.LimitReader(input, int64(options.MaxBytes)+1))
	}
	if err != nil {
		return rows.Events{}, err
	}
	if len(text) > options.MaxBytes {
		return rows.Events{}, rows.ErrTooLarge
	}
	room := 0
	if t.Ingest.UnknownFields == table.Add {
		room = maxAddedColumns - packed.Layout(t.Schema).Leaves
	}
	return rows.DecodeEvents(text, t.Schema, options, room, emit)
}

// widening is a schema that found fields are being added to.
type widening struct {
	settings *table.Settings
	had      schema.Names
	room     int
	added    []string
}

// withFields returns a table's columns with those of the found fields that it lacks, and their paths. A name that the table has
// given up stays out, or a dropped column would come straight back.
func withFields(s *table.Settings, found schema.Schema) (schema.Schema, []string) {
	if found == nil {
		return s.Schema, nil
	}
	w := widening{settings: s, had: s.Schemas.Names(s.Schema), room: maxAddedColumns - packed.Layout(s.Schema).Leaves}
	root := schema.Field{Type: schema.StructOf(s.Schema.Clone())}
	w.add(&root, found, "")
	return root.Type.Fields, w.added
}

func (w *widening) add(parent *schema.Field, found schema.Schema, path string) {
	for _, field := range found {
		fields := parent.Type.Fields
		at := slices.IndexFunc(fields, func(f schema.Field) bool { return strings.EqualFold(f.Name, field.Name) })
		leaves := packed.NewField(field, "").Leaves
		isRescued := path == "" && field.Name == rescuedColumn.Name
		switch {
		case at >= 0 && fields[at].Type.Kind == field.Type.Kind && (parent.Type.Kind != schema.Map || at > 0):
			w.add(&fields[at], field.Type.Fields, path+field.Name+".")
		case at >= 0 || parent.Type.Kind != schema.Struct:
		case isRescued || leaves <= w.room && !w.had.Taken(parent.ID, field.Name, 0) && (path != "" || !w.settings.NamesOtherField(field)):
			if isRescued {
				field = rescuedColumn
			}
			parent.Type.Fields = append(parent.Type.Fields, field)
			w.added, w.room = append(w.added, path+field.Name), w.room-leaves
		}
	}
}
