package parquet

import (
	"cmp"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	pq "github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/model/schema"
)

// field is a node of a schema, free of the many ways to spell a list or map. A file's root is a struct.
// An array's child is "element", and a map's are "key" and "value".
type field struct {
	name     string
	id       int // 0 if it has none
	required bool
	children []*field
	leaf     leafType
	variant  bool           // a struct that holds Parquet's variant encoding
	hint     arrow.DataType // what an Arrow writer said of a top-level field, if anything

	// These place the field in a file.
	present int16 // the definition level from which it is not null
	repeats int16 // how many lists and maps enclose it
	column  int   // its first leaf column

	quirk string // why some Delta reader refuses the way the file spells it, if so
}

const oldListQuirk = "is a list in an old layout"

func (f *field) child(name string) *field {
	for _, child := range f.children {
		if child.name == name {
			return child
		}
	}
	return nil
}

func (f *field) isCollection() bool { return f.leaf.Kind == schema.Array || f.leaf.Kind == schema.Map }

func (f *field) isNull() bool { return f.leaf.Kind == schema.Void }

// leaves lists the primitive columns in the order of the file.
func (f *field) leaves() []*field {
	if !f.leaf.Nested() {
		return []*field{f}
	}
	var all []*field
	for _, child := range f.children {
		all = append(all, child.leaves()...)
	}
	return all
}

// each visits the fields below f, whose path is given, in the order of the file.
func (f *field) each(path string, visit func(path string, f *field)) {
	for _, child := range f.children {
		name := join(path, child.name)
		visit(name, child)
		child.each(name, visit)
	}
}

// eachLeaf is each for the primitive columns alone.
func (f *field) eachLeaf(path string, visit func(path string, leaf *field)) {
	f.each(path, func(path string, f *field) {
		if !f.leaf.Nested() {
			visit(path, f)
		}
	})
}

// place sets the levels and columns of the fields below f, and returns the column after its last.
func (f *field) place(column int) int {
	f.column = column
	if !f.leaf.Nested() {
		return column + 1
	}
	for _, child := range f.children {
		child.present = f.present
		child.repeats = f.repeats
		if f.isCollection() {
			child.present++
			child.repeats++
		}
		if !child.required {
			child.present++
		}
		column = child.place(column)
	}
	return column
}

func (f *field) String() string { return f.leaf.String() }

// join names a nested field in messages.
func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// readTree reduces a file's schema to a tree.
func readTree(s *pqschema.Schema) (*field, error) {
	root := &field{leaf: storedAs(schema.Type{Kind: schema.Struct}), required: true}
	if err := root.readChildren(s.Root(), 0); err != nil {
		return nil, err
	}
	root.place(0)
	return root, nil
}

func (f *field) readChildren(group *pqschema.GroupNode, depth int) error {
	if group.NumFields() == 0 {
		return fmt.Errorf("group %q has no columns", group.Name())
	}
	seen := map[string]bool{}
	for i := range group.NumFields() {
		child, err := readField(group.Field(i), depth+1)
		if err != nil {
			return err
		}
		if seen[child.name] {
			return fmt.Errorf("column %q appears twice", child.name)
		}
		seen[child.name] = true
		f.children = append(f.children, child)
	}
	return nil
}

func readField(node pqschema.Node, depth int) (*field, error) {
	f, err := readValue(node, depth)
	if err != nil || node.RepetitionType() != pq.Repetitions.Repeated {
		return f, err
	}
	f.name = "element"
	return &field{name: node.Name(), leaf: storedAs(schema.Type{Kind: schema.Array}), required: true, children: []*field{f}, quirk: oldListQuirk}, nil
}

// readValue reads a node as one value, even if it is repeated.
func readValue(node pqschema.Node, depth int) (*field, error) {
	if depth > schema.MaxDepth {
		return nil, errDeepSchema
	}
	f := &field{name: node.Name(), id: max(0, int(node.FieldID())), required: node.RepetitionType() != pq.Repetitions.Optional}
	primitive, ok := node.(*pqschema.PrimitiveNode)
	if ok {
		f.leaf = newLeafType(primitive.PhysicalType(), primitive.TypeLength(), primitive.LogicalType())
		return f, nil
	}
	group := node.(*pqschema.GroupNode)
	switch group.LogicalType().(type) {
	case pqschema.ListLogicalType:
		return f, f.readList(group, depth)
	case pqschema.MapLogicalType:
		return f, f.readMap(group, depth)
	case pqschema.VariantLogicalType:
		f.variant = true
	}
	f.leaf.Kind = schema.Struct
	return f, f.readChildren(group, depth)
}

func repeatedChild(group *pqschema.GroupNode) (pqschema.Node, error) {
	if group.NumFields() != 1 || group.Field(0).RepetitionType() != pq.Repetitions.Repeated {
		return nil, fmt.Errorf("column %q is not a valid list or map", group.Path())
	}
	return group.Field(0), nil
}

func (f *field) readList(group *pqschema.GroupNode, depth int) error {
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
		f.quirk = oldListQuirk
	}
	element, err := readValue(node, depth+1)
	if err != nil {
		return err
	}
	element.name = "element"
	f.leaf.Kind = schema.Array
	f.children = []*field{element}
	return nil
}

func (f *field) readMap(group *pqschema.GroupNode, depth int) error {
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
	if len(f.children) == 1 { // Keys alone are read as a list.
		f.leaf.Kind = schema.Array
		f.quirk = "is a map without values"
		f.children[0].name = "element"
		return nil
	}
	f.leaf.Kind = schema.Map
	if !f.children[0].required {
		f.quirk = "is a map whose keys may be null"
	}
	f.children[0].name = "key"
	f.children[1].name = "value"
	return nil
}

// node spells the field in the format's standard way.
func (f *field) node() (pqschema.Node, error) {
	repetition := pq.Repetitions.Optional
	if f.required {
		repetition = pq.Repetitions.Required
	}
	id := int32(cmp.Or(f.id, -1))
	if !f.leaf.Nested() {
		return pqschema.NewPrimitiveNodeLogical(f.name, repetition, f.leaf.logical, f.leaf.physical, f.leaf.length, id)
	}
	children, err := f.childNodes()
	if err != nil {
		return nil, err
	}
	switch {
	case f.variant:
		return pqschema.NewGroupNodeLogical(f.name, repetition, children, pqschema.VariantLogicalType{}, id)
	case f.leaf.Kind == schema.Struct:
		return pqschema.NewGroupNode(f.name, repetition, children, id)
	}
	name := "list"
	logical := pqschema.NewListLogicalType()
	if f.leaf.Kind == schema.Map {
		name = "key_value"
		logical = pqschema.MapLogicalType{}
	}
	entries, err := pqschema.NewGroupNode(name, pq.Repetitions.Repeated, children, -1)
	if err != nil {
		return nil, err
	}
	return pqschema.NewGroupNodeLogical(f.name, repetition, pqschema.FieldList{entries}, logical, id)
}

func (f *field) childNodes() (nodes pqschema.FieldList, err error) {
	nodes = make(pqschema.FieldList, len(f.children))
	for i, child := range f.children {
		if nodes[i], err = child.node(); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// unite returns a field that holds the values of both a and b, and changes neither. It is not placed.
func unite(a, b *field, path string) (*field, error) {
	switch {
	case a == nil || b != nil && a.isNull():
		return optional(b), nil
	case b == nil || b.isNull():
		return optional(a), nil
	}
	united := &field{name: a.name, leaf: a.leaf, required: a.required && b.required, variant: a.variant}
	ok := a.leaf.Kind == b.leaf.Kind && a.variant == b.variant
	if ok && !a.leaf.Nested() {
		united.leaf, ok = widen(a.leaf, b.leaf)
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
	for _, child := range a.children {
		child, err := unite(child, b.child(child.name), join(path, child.name))
		if err != nil {
			return nil, err
		}
		united.children = append(united.children, child)
	}
	for _, child := range b.children {
		if a.child(child.name) == nil {
			united.children = append(united.children, optional(child))
		}
	}
	return united, nil
}

func optional(f *field) *field {
	relaxed := *f
	relaxed.required = false
	return &relaxed
}
