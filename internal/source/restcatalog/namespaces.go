package restcatalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
)

const locationKey = "location"

// Namespaces lists their names.
func (s *Service) Namespaces(ctx context.Context, r page.Range) (page.Of[string], error) {
	return s.DB.Namespaces(ctx, r)
}

// Namespace returns its properties, which always have a location.
func (s *Service) Namespace(ctx context.Context, name string) (map[string]string, error) {
	if ident.CheckName("", name) != nil {
		return nil, ident.NoNamespace(name)
	}
	properties, err := s.DB.Namespace(ctx, name)
	if err != nil {
		return nil, err
	}
	properties[locationKey] = cmp.Or(properties[locationKey], strings.TrimSuffix(objectkey.NamespaceLocation(s.Bucket, name).String(), "/"))
	return properties, nil
}

// CreateNamespace makes one of a single level.
func (s *Service) CreateNamespace(ctx context.Context, levels []string, properties map[string]string) error {
	if len(levels) != 1 {
		return fault.Invalidf("a namespace has one level: join the names with an underscore")
	}
	err := cmp.Or(ident.CheckName("the namespace's name", levels[0]), iceberg.CheckProperties("the properties", properties))
	if err != nil {
		return err
	}
	if properties == nil {
		properties = map[string]string{}
	}
	return s.DB.CreateNamespace(ctx, levels[0], properties)
}

// AlterNamespace sets and removes properties, and returns those of the removals that it had.
func (s *Service) AlterNamespace(ctx context.Context, name string, updates map[string]string, removals []string) (removed []string, err error) {
	if _, err := s.Namespace(ctx, name); err != nil {
		return nil, err
	}
	err = s.DB.AlterNamespace(ctx, name, func(properties map[string]string) error {
		removed = slices.DeleteFunc(slices.Clone(removals), func(key string) bool {
			_, has := properties[key]
			delete(properties, key)
			return !has
		})
		maps.Copy(properties, updates)
		return iceberg.CheckProperties("the properties", properties)
	})
	return removed, err
}

// DropNamespace deletes one that has no tables.
func (s *Service) DropNamespace(ctx context.Context, name string) error {
	switch {
	case name == ident.DefaultNamespace:
		return fault.Invalidf("the namespace default always exists")
	case ident.CheckName("", name) != nil:
		return ident.NoNamespace(name)
	}
	return s.DB.DropNamespace(ctx, name)
}

// TablesIn lists the names of a namespace's tables, as they are stored.
func (s *Service) TablesIn(ctx context.Context, namespace string, r page.Range) (page.Of[string], error) {
	if _, err := s.Namespace(ctx, namespace); err != nil {
		return page.Of[string]{}, err
	}
	return s.DB.NamesWithSchemas(ctx, namespace, r)
}
