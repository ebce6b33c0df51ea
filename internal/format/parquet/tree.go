package parquet

import (
	"cmp"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	pq "github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/model/schema"
)

// Field is a node of a schema, free of the many ways to encode a list or map. A file's root is a struct.
// An array's child is "element", and a map's are "key" and "value".
type Field struct {
	Name     string
	id       int // 0 if it has none
	Required bool
	Children []*Field
	Stored   StoredType
	Variant  bool           // a struct that holds Parquet's variant encoding
	hint     arrow.DataType // what an Arrow writer said of a top-level field, if anything

	source pqschema.Node // nil unless it was read from a file

	// These place the field in a file.
	Present int16 // the definition level from which it is not null
	Repeats int16 // how many lists and maps enclose it
	Column  int   // its first leaf column

	Quirk string // why some Delta reader refuses the way the file encodes it, if so
}

const oldListQuirk = "is a list in an old layout"

func (f *Field) Child(name string) *Field {
	for _, child := range f.Children {
		if child.Name == name {
			return child
		}
	}
	return nil
}

// IsCollection reports whether the field is a list or a map.
func (f *Field) IsCollection() bool {
	return f.Stored.Kind == schema.Array || f.Stored.Kind == schema.Map
}

// IsNull reports whether the field can hold only nulls.
func (f *Field) IsNull() bool { return f.Stored.Kind == schema.Void }

// Leaves lists the primitive columns in the order of the file.
func (f *Field) Leaves() []*Field {
	if !f.Stored.Nested() {
		return []*Field{f}
	}
	var all []*Field
	for _, child := range f.Children {
		all = append(all, child.Leaves()...)
	}
	return all
}

// Each visits the fields below f, whose path is given, in the order of the file.
func (f *Field) Each(path string, visit func(path string, f *Field)) {
	for _, child := range f.Children {
		name := JoinPath(path, child.Name)
		visit(name, child)
		child.Each(name, visit)
	}
}

// EachLeaf is each for the primitive columns alone.
func (f *Field) EachLeaf(path string, visit func(path string, leaf *Field)) {
	f.Each(path, func(path string, f *Field) {
		if !f.Stored.Nested() {
			visit(path, f)
		}
	})
}

// Place sets the levels and columns of the fields below f, and returns the column after its last.
func (f *Field) Place(column int) int {
	f.Column = column
	if !f.Stored.Nested() {
		return column + 1
	}
	for _, child := range f.Children {
		child.Present = f.Present
		child.Repeats = f.Repeats
		if f.IsCollection() {
			child.Present++
			child.Repeats++
		}
		if !child.Required {
			child.Present++
		}
		column = child.Place(column)
	}
	return column
}

func (f *Field) String() string { return f.Stored.String() }

// JoinPath names a nested field in messages.
func JoinPath(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// ReadTree reduces a file's schema to a tree.
func ReadTree(s *pqschema.Schema) (*Field, error) {
	root := &Field{Stored: StoredAs(schema.Type{Kind: schema.Struct}), Required: true}
	if err := root.readChildren(s.Root(), 0); err != nil {
		return nil, err
	}
	root.Place(0)
	return root, nil
}

func (f *Field) readChildren(group *pqschema.GroupNode, depth int) error {
	if group.NumFields() == 0 {
		return fmt.Errorf("group %q has no columns", group.Name())
	}
	seen := map[string]bool{}
	for i := range group.NumFields() {
		child, err := readField(group.Field(i), depth+1)
		if err != nil {
			return err
		}
		if seen[child.Name] {
			return fmt.Errorf("column %q appears twice", child.Name)
		}
		seen[child.Name] = true
		f.Children = append(f.Children, child)
	}
	return nil
}

func readField(node pqschema.Node, depth int) (*Field, error) {
	f, err := readValue(node, depth)
	if err != nil || node.RepetitionType() != pq.Repetitions.Repeated {
		return f, err
	}
	f.Name = "element"
	return &Field{Name: node.Name(), Stored: StoredAs(schema.Type{Kind: schema.Array}), Required: true, Children: []*Field{f}, Quirk: oldListQuirk}, nil
}

// readValue reads a node as one value, even if it is repeated.
func readValue(node pqschema.Node, depth int) (*Field, error) {
	if depth > schema.MaxDepth {
		return nil, ErrDeepSchema
	}
	f := &Field{Name: node.Name(), source: node, id: max(0, int(node.FieldID())), Required: node.RepetitionType() != pq.Repetitions.Optional}
	primitive, ok := node.(*pqschema.PrimitiveNode)
	if ok {
		f.Stored = newLeafType(primitive.PhysicalType(), primitive.TypeLength(), primitive.LogicalType())
		return f, nil
	}
	group := node.(*pqschema.GroupNode)
	switch group.LogicalType().(type) {
	case pqschema.ListLogicalType:
		return f, f.readList(group, depth)
	case pqschema.MapLogicalType:
		return f, f.readMap(group, depth)
	case pqschema.VariantLogicalType:
		f.Variant = true
	}
	f.Stored.Kind = schema.Struct
	return f, f.readChildren(group, depth)
}

func repeatedChild(group *pqschema.GroupNode) (pqschema.Node, error) {
	if group.NumFields() != 1 || group.Field(0).RepetitionType() != pq.Repetitions.Repeated {
		return nil, fmt.Errorf("column %q is not a valid list or map", group.Path())
	}
	return group.Field(0), nil
}

func (f *Field) readList(group *pqschema.GroupNode, depth int) error {
	node, err := repeatedChild(group)
	if err != nil {
		return err
	}
	// By the format's rules for old files, the repeated node is the element unless it is a plain wrapper.
	wrapper, ok := node.(*pqschema.GroupNode)
	if ok && wrapper.NumFields() == 1 && wrapper.Field(0).RepetitionType() != pq.Repetitions.Repeated &&
		wrapper.Name() != "array" && wrapper.Name() != group.Name()+"_tuple" {
		node = wrapper.Field(0)
	} else {
		f.Quirk = oldListQuirk
	}
	element, err := readValue(node, depth+1)
	if err != nil {
		return err
	}
	element.Name = "element"
	f.Stored.Kind = schema.Array
	f.Children = []*Field{element}
	return nil
}

func (f *Field) readMap(group *pqschema.GroupNode, depth int) error {
	node, err := repeatedChild(group)
	if err != nil {
		return err
	}
	entry, ok := node.(*pqschema.GroupNode)
	if !ok || entry.NumFields() > 2 {
		return fmt.Errorf("column %q is not a valid map", group.Path())
	}
	if err := f.readChildren(entry, depth); err != nil {
		return err
	}
	if len(f.Children) == 1 { // Keys alone are read as a list.
		f.Stored.Kind = schema.Array
		f.Quirk = "is a map without values"
		f.Children[0].Name = "element"
		return nil
	}
	f.Stored.Kind = schema.Map
	if !f.Children[0].Required {
		f.Quirk = "is a map whose keys may be null"
	}
	f.Children[0].Name = "key"
	f.Children[1].Name = "value"
	return nil
}

// node encodes the field in the format's standard way.
func (f *Field) node() (pqschema.Node, error) {
	repetition := pq.Repetitions.Optional
	if f.Required {
		repetition = pq.Repetitions.Required
	}
	id := int32(cmp.Or(f.id, -1))
	if !f.Stored.Nested() {
		return pqschema.NewPrimitiveNodeLogical(f.Name, repetition, f.Stored.Logical, f.Stored.Physical, f.Stored.Length, id)
	}
	children, err := f.ChildNodes()
	if err != nil {
		return nil, err
	}
	switch {
	case f.Variant:
		return pqschema.NewGroupNodeLogical(f.Name, repetition, children, pqschema.VariantLogicalType{}, id)
	case f.Stored.Kind == schema.Struct:
		return pqschema.NewGroupNode(f.Name, repetition, children, id)
	}
	name := "list"
	logical := pqschema.NewListLogicalType()
	if f.Stored.Kind == schema.Map {
		name = "key_value"
		logical = pqschema.MapLogicalType{}
	}
	entries, err := pqschema.NewGroupNode(name, pq.Repetitions.Repeated, children, -1)
	if err != nil {
		return nil, err
	}
	return pqschema.NewGroupNodeLogical(f.Name, repetition, pqschema.FieldList{entries}, logical, id)
}

// ChildNodes encodes the children for the library's writer.
func (f *Field) ChildNodes() (nodes pqschema.FieldList, err error) {
	nodes = make(pqschema.FieldList, len(f.Children))
	for i, child := range f.Children {
		if nodes[i], err = child.node(); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// Unite returns a field that holds the values of both a and b, and changes neither. It is not placed.
func Unite(a, b *Field, path string) (*Field, error) {
	switch {
	case a == nil || b != nil && a.IsNull():
		return optional(b), nil
	case b == nil || b.IsNull():
		return optional(a), nil
	}
	united := &Field{Name: a.Name, Stored: a.Stored, Required: a.Required && b.Required, Variant: a.Variant}
	ok := a.Stored.Kind == b.Stored.Kind && a.Variant == b.Variant
	if ok && !a.Stored.Nested() {
		united.Stored, ok = widen(a.Stored, b.Stored)
	}
	if !ok {
		return nil, fmt.Errorf("column %q is %v here and %v in other files", path, b, a)
	}
	if a.id == b.id {
		united.id = a.id
	}
	if a.hint != nil && arrow.TypeEqual(a.hint, b.hint) {
		united.hint = a.hint
	}
	for _, child := range a.Children {
		child, err := Unite(child, b.Child(child.Name), JoinPath(path, child.Name))
		if err != nil {
			return nil, err
		}
		united.Children = append(united.Children, child)
	}
	for _, child := range b.Children {
		if a.Child(child.Name) == nil {
			united.Children = append(united.Children, optional(child))
		}
	}
	return united, nil
}

func optional(f *Field) *Field {
	relaxed := *f
	relaxed.Required = false
	return &relaxed
}
