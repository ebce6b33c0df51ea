package rows

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/core/packed"
	"github.com/weir/weir/internal/core/schema"
)

// maxGuesses bounds the fields that input can add. More point to objects whose keys are data.
const maxGuesses = 5000

// Inference finds types for the fields of JSON and CSV that a table lacks.
type Inference struct {
	// Types gives those of some new columns, by name in lower case.
	Types map[string]schema.Type

	known   schema.Schema
	root    *guess
	guesses int
}

// guess is what has been seen of one field.
type guess struct {
	schema.Field
	path string
	// settled is set if the type is the table's or the user's.
	settled bool
	seen    look
	// example is a value that could be misread.
	example string
	parts   []*guess
	byName  map[string]*guess
}

// NewInference starts from a table's columns, which may be nil.
func NewInference(known schema.Schema) *Inference {
	return &Inference{known: known, root: settledGuess(schema.Field{Type: schema.StructOf(known)}, "")}
}

func settledGuess(field schema.Field, path string) *guess {
	g := &guess{Field: field, path: path, settled: true, byName: map[string]*guess{}}
	for _, part := range field.Type.Fields {
		g.add(settledGuess(part, g.pathOf(part.Name)))
	}
	return g
}

func (g *guess) pathOf(name string) string { return strings.TrimPrefix(g.path+"."+name, ".") }

func (g *guess) add(part *guess) {
	g.parts = append(g.parts, part)
	g.byName[strings.ToLower(part.Name)] = part
}

// part finds or adds a struct's member, or an array's element.
func (in *Inference) part(g *guess, name string) (*guess, error) {
	part := g.byName[strings.ToLower(name)]
	if part != nil {
		return part, nil
	}
	in.guesses++
	if in.guesses > maxGuesses {
		return nil, &Problem{Reason: fmt.Sprintf("there are more than %d fields: create the table first, with a map for keys that are data", maxGuesses)}
	}
	part = &guess{Field: schema.Field{Name: strings.Clone(name)}, path: g.pathOf(name), byName: map[string]*guess{}}
	if g == in.root {
		part.Type, part.settled = in.Types[strings.ToLower(name)]
	}
	g.add(part)
	return part, nil
}

// Add reads the whole of one input. It fails as Decode does.
func (in *Inference) Add(input io.Reader, options Options) error {
	d := &decoder{Options: options, root: newMember(packed.Layout(in.known)), input: &rowLimit{Reader: input, limit: options.MaxBytes}}
	if options.Format == CSV {
		return d.explain(in.addCSV(d))
	}
	return d.explain(d.eachObject(func(dec *jsontext.Decoder) error {
		if err := in.addValue(dec, in.root); err != nil {
			return err
		}
		d.countRow()
		return nil
	}))
}

func (in *Inference) addCSV(d *decoder) error {
	var columns []*guess
	begin := func(names []string) error {
		isValue := func(name string) bool {
			_, typed := in.Types[strings.ToLower(name)]
			return name != "" && !typed && lookOfCell(name, d.Delimiter) != looksText
		}
		if in.known == nil && slices.ContainsFunc(names, isValue) {
			return &Problem{Reason: fmt.Sprintf("%s looks like values: %s. If a number or a date is a column's name, give that column's type",
				quoted(strings.Join(names, ",")), headerAdvice)}
		}
		for i, name := range names {
			if name == "" {
				return noName(i)
			}
			column, err := in.part(in.root, name)
			if err != nil {
				return err
			}
			columns = append(columns, column)
		}
		return nil
	}
	return d.eachRecord(begin, func(cells []string) error {
		for i, cell := range cells {
			if !columns[i].settled && columns[i].seen&looksText == 0 && !isBlank(cell) {
				columns[i].see(lookOfCell(cell, d.Delimiter), cell)
			}
		}
		d.countRow()
		return nil
	})
}

func (g *guess) see(l look, value string) {
	if l&ambiguous != 0 && g.example == "" {
		g.example = quoted(value)
	}
	g.seen |= l
}

func (in *Inference) addValue(dec *jsontext.Decoder, g *guess) error {
	kind := dec.PeekKind()
	isOpen := !g.settled || kind == '{' && g.Type.Name == schema.Struct || kind == '[' && g.Type.Name == schema.Array
	switch {
	case !isOpen:
		return dec.SkipValue()
	case kind == '{' || kind == '[':
		return in.addNested(dec, g, kind)
	}
	value, err := dec.ReadValue()
	if err != nil {
		return err
	}
	g.seen |= lookOfJSON(value)
	return g.checkOneKind(shown([]byte(value)))
}

func (in *Inference) addNested(dec *jsontext.Decoder, g *guess, kind jsontext.Kind) error {
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	if dec.StackDepth() > schema.MaxDepth {
		return &Problem{Column: g.path, Reason: fmt.Sprintf("is nested more than %d deep", schema.MaxDepth)}
	}
	l, end := looksArray, jsontext.Kind(']')
	if kind == '{' {
		l, end = looksStruct, '}'
	}
	g.seen |= l
	if err := g.checkOneKind(string(rune(kind)) + "…"); err != nil {
		return err
	}
	for dec.PeekKind() != end {
		name := "element"
		if kind == '{' {
			token, err := dec.ReadToken()
			if err != nil {
				return err
			}
			name = token.String()
		}
		part, err := in.part(g, name)
		if err != nil {
			return err
		}
		if err := in.addValue(dec, part); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

// checkOneKind refuses JSON values that no one type takes.
func (g *guess) checkOneKind(value string) error {
	for _, kind := range []look{looksBoolean, numbers, times | looksText, looksStruct, looksArray} {
		if g.seen&^kind == 0 {
			return nil
		}
	}
	return &Problem{Column: g.path, Value: value, Reason: "is of another kind than those before it"}
}

// Schema returns the table's columns with the new fields, which have no ids.
func (in *Inference) Schema() (schema.Schema, error) {
	root, err := in.root.field()
	return root.Type.Fields, err
}

func (g *guess) field() (field schema.Field, err error) {
	field = g.Field
	if !g.settled {
		if field.Type.Name, err = g.typeName(); err != nil {
			return field, err
		}
	}
	field.Type.Fields = nil
	for _, part := range g.parts {
		inner, err := part.field()
		if err != nil {
			return field, err
		}
		field.Type.Fields = append(field.Type.Fields, inner)
	}
	if field.Type.Fields == nil && field.Type.Name == schema.Array {
		field.Type = schema.ArrayOf(schema.Type{Name: "string"})
	}
	if field.Type.Fields == nil && field.Type.Name == schema.Struct && g.path != "" {
		field.Type = schema.MapOf(schema.Type{Name: "string"}, schema.Type{Name: "string"})
	}
	return field, nil
}

func (g *guess) typeName() (string, error) {
	only := func(l look) bool { return g.seen != 0 && g.seen&^l == 0 }
	doubt := func(what, advice string) (string, error) {
		return "", fmt.Errorf("column %q has values such as %s, which look like %s: %s, or keep them as text with --type %s=string",
			g.path, g.example, what, advice, g.path)
	}
	switch {
	case g.seen&looksThousands != 0 && only(looksLong|looksThousands), g.seen&looksGrouped != 0 && only(numbers|looksGrouped):
		return doubt("numbers in a local spelling", numberAdvice)
	case g.seen&looksLocalDate != 0 && only(times|looksLocalDate):
		return doubt("dates in a local spelling", dateAdvice)
	}
	for _, candidate := range typesByLook {
		if only(candidate.takes) && g.seen != looksNotFinite {
			return candidate.name, nil
		}
	}
	return "string", nil
}
