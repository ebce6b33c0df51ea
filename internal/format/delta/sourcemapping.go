package delta

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/schema"
)

// This file reads the column mapping of another writer's table.

// mappedType has what a schema says of column mapping. That of a primitive is empty.
type mappedType struct {
	Fields []struct {
		Type     mappedType    `json:"type"`
		Metadata fieldMetadata `json:"metadata"`
	} `json:"fields"`
	Element *mappedType `json:"elementType"`
	Key     *mappedType `json:"keyType"`
	Value   *mappedType `json:"valueType"`
}

func (t *mappedType) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return dec.SkipValue()
	}
	type plain mappedType
	return json.UnmarshalDecode(dec, (*plain)(t))
}

func (s *Source) readMapping(meta *sourceMetaData) error {
	mode := strings.ToLower(*cmp.Or(meta.Configuration["delta.columnMapping.mode"], new("none")))
	if mode == "none" {
		return nil
	}
	if mode != "name" && mode != "id" {
		return fmt.Errorf("its column mapping has the mode %.40q, and Weir knows only name and id", mode)
	}
	var mapping mappedType
	if err := json.Unmarshal([]byte(meta.SchemaString), &mapping); err != nil {
		return fmt.Errorf("reading its column mapping: %w", err)
	}
	s.Mapped, s.ByID, s.Stored = true, mode == "id", s.Schema.Clone()
	return s.store(schema.Type{Kind: schema.Struct, Fields: s.Stored}, &mapping)
}

// store gives the fields within a type their stored names and ids. The type has been read from the same text as the mapping.
func (s *Source) store(t schema.Type, mapping *mappedType) error {
	switch t.Kind {
	case schema.Array:
		return s.store(t.Fields[0].Type, mapping.Element)
	case schema.Map:
		return cmp.Or(s.store(t.Fields[0].Type, mapping.Key), s.store(t.Fields[1].Type, mapping.Value))
	}
	for i := range t.Fields {
		field, given := &t.Fields[i], &mapping.Fields[i]
		if given.Metadata.PhysicalName == "" || s.ByID && given.Metadata.ID == 0 {
			return fmt.Errorf("its column mapping gives the field %.80q no physical name or no id", field.Name)
		}
		field.Name, field.ID = given.Metadata.PhysicalName, given.Metadata.ID
		if err := s.store(field.Type, &given.Type); err != nil {
			return err
		}
	}
	return nil
}
