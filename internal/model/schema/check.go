package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Faults lists all that is wrong with a schema; where names it in the messages. moreKinds are allowed besides a table's.
func (s Schema) Faults(where string, moreKinds ...Kind) []string {
	if len(s) == 0 {
		return []string{where + " needs at least one column"}
	}
	var faults []string
	seen := map[string]bool{}
	for i, column := range s {
		at := fmt.Sprintf("%s[%d]", where, i)
		folded := strings.ToLower(column.Name)
		switch {
		case column.Name == "" || !utf8.ValidString(column.Name) || strings.ContainsRune(column.Name, 0):
			faults = append(faults, at+".name must be text of at least one character, without NUL")
		case seen[folded]:
			faults = append(faults, fmt.Sprintf("%s.name %q is used twice (Delta ignores case)", at, column.Name))
		}
		seen[folded] = true
		faults = append(faults, column.Type.faults(at+".type", moreKinds)...)
	}
	return faults
}

func (t Type) faults(where string, moreKinds []Kind) []string {
	switch t.Kind {
	case Struct:
		return t.Fields.Faults(where+".fields", moreKinds...)
	case Array, Map:
		var faults []string
		for _, part := range t.Fields {
			faults = append(faults, part.Type.faults(where+"."+part.Name+"Type", moreKinds)...)
		}
		return faults
	}
	if t.Kind > Void || slices.Contains(moreKinds, t.Kind) {
		return nil
	}
	if t.Name() == "" {
		return []string{where + " is missing"}
	}
	var names []string
	for _, named := range namedTypes {
		if named.Kind > Void && !named.Nested() {
			names = append(names, named.name)
		}
	}
	return []string{fmt.Sprintf("%s %q is not a type: use %s, decimal(p,s), fixed(n), or a struct, array or map object",
		where, t.Name(), strings.Join(names, ", "))}
}
