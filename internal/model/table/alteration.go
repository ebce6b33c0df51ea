package table

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
)

// Alteration is what a commit from the catalog does to a table's settings, besides its schema. It has only the properties and
// fields that change, so it leaves what another writer has set in others meanwhile.
type Alteration struct {
	// Properties has nil for one that is removed.
	Properties    map[string]*string `json:"properties,omitzero"`
	Appends       string             `json:"appends,omitzero"`
	DeltaFeatures string             `json:"deltaFeatures,omitzero"`
	SortBy        *[]string          `json:"sortBy,omitzero"`
	SortOrder     *SortOrder         `json:"sortOrder,omitzero"`
	Docs          *map[int]string    `json:"docs,omitzero"`
	IdentifierIDs *[]int             `json:"identifierIds,omitzero"`
	Statistics    *Statistics        `json:"statistics,omitzero"`
}

// AlterationOf compares settings.
func AlterationOf(before, after *Settings) (a Alteration) {
	was, is := &before.Catalog, &after.Catalog
	if !maps.Equal(was.Properties, is.Properties) {
		a.Properties = map[string]*string{}
		for key := range was.Properties {
			a.Properties[key] = nil
		}
		for key, value := range is.Properties {
			a.Properties[key] = &value
			old, had := was.Properties[key]
			if had && old == value {
				delete(a.Properties, key)
			}
		}
	}
	if before.Iceberg != after.Iceberg {
		a.Appends = after.Iceberg.Appends
	}
	if before.Delta.Features != after.Delta.Features {
		a.DeltaFeatures = after.Delta.Features
	}
	if !slices.Equal(before.SortBy, after.SortBy) {
		a.SortBy = &after.SortBy
	}
	if !reflect.DeepEqual(was.SortOrder, is.SortOrder) {
		a.SortOrder = is.SortOrder
	}
	if !maps.Equal(was.Docs, is.Docs) {
		a.Docs = &is.Docs
	}
	if !slices.Equal(was.IdentifierIDs, is.IdentifierIDs) {
		a.IdentifierIDs = &is.IdentifierIDs
	}
	if !reflect.DeepEqual(was.Statistics, is.Statistics) {
		a.Statistics = &is.Statistics
	}
	return a
}

// IsZero reports whether it changes nothing.
func (a Alteration) IsZero() bool { return a.Statistics == nil && !a.NeedsAdmin() }

// NeedsAdmin is false for statistics, which some engines send with every insert.
func (a Alteration) NeedsAdmin() bool {
	return a.Properties != nil || a.Appends != "" || a.DeltaFeatures != "" ||
		a.SortBy != nil || a.SortOrder != nil || a.Docs != nil || a.IdentifierIDs != nil
}

// Apply changes nothing that the settings share with their copies.
func (a Alteration) Apply(s *Settings) {
	properties := map[string]string{}
	maps.Copy(properties, s.Catalog.Properties)
	for key, value := range a.Properties {
		delete(properties, key)
		if value != nil {
			properties[key] = *value
		}
	}
	s.Catalog.Properties = properties
	s.Iceberg.Appends = cmp.Or(a.Appends, s.Iceberg.Appends)
	s.Delta.Features = cmp.Or(a.DeltaFeatures, s.Delta.Features)
	s.SortBy = *cmp.Or(a.SortBy, &s.SortBy)
	s.Catalog.SortOrder = cmp.Or(a.SortOrder, s.Catalog.SortOrder)
	s.Catalog.Docs = *cmp.Or(a.Docs, &s.Catalog.Docs)
	s.Catalog.IdentifierIDs = *cmp.Or(a.IdentifierIDs, &s.Catalog.IdentifierIDs)
	s.Catalog.Statistics = *cmp.Or(a.Statistics, &s.Catalog.Statistics)
}
