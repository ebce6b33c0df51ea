package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/records"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// target is the table.
type target struct {
	*consumer
	key         []string
	sequenceBy  string
	hasPosition bool

	// followed has the shapes whose fields the table has been given. altering is held while it is given those of another.
	followed *lru.Cache[*records.Shape, struct{}]
	altering sync.Mutex
}

func (t *target) keyed() bool { return len(t.key) > 0 }

// settings is the part of a table that matters here.
type settings struct {
	Schema     schema.Schema `json:"schema"`
	Key        []string      `json:"key,omitempty"`
	SequenceBy string        `json:"sequenceBy,omitzero"`
	Ingest     struct {
		UnknownFields string `json:"unknownFields"`
	} `json:"ingest"`
}

func (c *consumer) readTable(ctx context.Context) (found settings, err error) {
	reply, err := c.Client.GetTableWithResponse(ctx, c.Table)
	if err := api.Check(reply, err); err != nil {
		return found, err
	}
	return found, json.Unmarshal(reply.Body, &found)
}

// openTable creates the table if it is missing.
func (c *consumer) openTable(ctx context.Context) (*target, error) {
	found, err := c.readTable(ctx)
	if api.ErrorCode(err) == string(fault.TableNotFound) {
		if err := c.createTable(ctx); err != nil {
			return nil, err
		}
		found, err = c.readTable(ctx)
	}
	if err != nil {
		return nil, err
	}
	if found.Schema == nil {
		return nil, stopf("the table %q has no schema, and so takes only files", c.Table)
	}
	t := &target{consumer: c, key: found.Key, sequenceBy: found.SequenceBy, hasPosition: found.Schema.Has(positionColumn)}
	const cachedShapes = 1024
	t.followed, _ = lru.New[*records.Shape, struct{}](cachedShapes) // only a size below 1 fails
	if c.Metadata {
		err = t.alter(ctx, changesFor(found.Schema, metadataColumns, nil))
	}
	return t, err
}

// follow gives the table the fields of a shape, if it takes new ones. The server would have to guess their types.
func (t *target) follow(ctx context.Context, shape *records.Shape) error {
	if shape == nil || t.followed.Contains(shape) {
		return nil
	}
	t.altering.Lock()
	defer t.altering.Unlock()
	if t.followed.Contains(shape) {
		return nil
	}
	found, err := t.readTable(ctx)
	if err == nil && found.Ingest.UnknownFields == string(table.Add) {
		err = t.alter(ctx, changesFor(found.Schema, shape.Columns(), nil))
	}
	if err == nil {
		t.followed.Add(shape, struct{}{})
	}
	return err
}

// changesFor lists what adds the wanted fields that are missing, and widens those that are too narrow.
func changesFor(has, wanted schema.Schema, above []string) (changes []api.ShapeChange) {
	for _, field := range wanted {
		path := append(slices.Clip(above), field.Name)
		at := slices.IndexFunc(has, func(f schema.Field) bool { return strings.EqualFold(f.Name, field.Name) })
		if at < 0 {
			changes = append(changes, api.ShapeChange{Add: &api.NewField{Name: path, Type: field.Type}})
			continue
		}
		now := has[at].Type
		switch {
		case now.Nested() && now.Kind == field.Type.Kind:
			changes = append(changes, changesFor(now.Fields, field.Type.Fields, path)...)
		case !now.Holds(field.Type) && field.Type.Holds(now):
			changes = append(changes, api.ShapeChange{Widen: &path, To: field.Type.Name()})
		}
	}
	return changes
}

// alter makes the changes one by one. Another consumer may have made one first, and the values of one that cannot be made are rescued.
func (t *target) alter(ctx context.Context, changes []api.ShapeChange) error {
	for _, change := range changes {
		err := api.Check(t.Client.AlterTableWithResponse(ctx, t.Table, api.Alteration{Changes: []api.ShapeChange{change}}))
		problem, refused := errors.AsType[*api.Problem](err)
		switch {
		case refused && problem.Code == string(fault.Forbidden):
			return stopf("the records have fields that the table lacks, and adding them needs an admin token: %w", err)
		case refused && (problem.Code == string(fault.InvalidRequest) || problem.Code == string(fault.Rewriting)):
			t.Log.Warn("the table does not follow a field", "reason", problem.Detail)
		case err != nil:
			return fmt.Errorf("changing the table's columns: %w", err)
		}
	}
	return nil
}
