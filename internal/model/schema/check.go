package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Faults lists all that is wrong with a schema; where names it in the messages. moreTypes are allowed besides Delta's.
func (s Schema) Faults(where string, moreTypes ...string) []string {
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
		faults = append(faults, column.Type.faults(at+".type", moreTypes)...)
	}
	return faults
}

func (t Type) faults(where string, moreTypes []string) []string {
	switch t.Name {
	case "":
		return []string{where + " is missing"}
	case Struct:
		return t.Fields.Faults(where+".fields", moreTypes...)
	case Array, Map:
		var faults []string
		for _, part := range t.Fields {
			faults = append(faults, part.Type.faults(where+"."+part.Name+"Type", moreTypes)...)
		}
		return faults
	}
	_, _, isDecimal := t.Decimal()
	if isDecimal || slices.Contains(primitiveTypes, t.Name) || slices.Contains(moreTypes, t.Name) {
		return nil
	}
	return []string{fmt.Sprintf("%s %q is not a Delta type: use %s, decimal(p,s), or a struct, array or map object",
		where, t.Name, strings.Join(primitiveTypes, ", "))}
}
