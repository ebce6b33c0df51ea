package ident

import (
	"strings"

	"github.com/weir/weir/internal/model/fault"
)

// DefaultNamespace holds the tables whose names have no dot.
const DefaultNamespace = "default"

// ShortName gives the name that a table is stored under: default.t is t.
func ShortName(name string) string {
	short, inDefault := strings.CutPrefix(name, DefaultNamespace+".")
	if inDefault && !strings.Contains(short, ".") {
		return short
	}
	return name
}

// SplitName parts a table's name into its namespace and the rest.
func SplitName(name string) (namespace, base string) {
	namespace, base, dotted := strings.Cut(name, ".")
	if !dotted {
		return DefaultNamespace, name
	}
	return namespace, base
}

// CheckTableName refuses what cannot name a table.
func CheckTableName(name string) error {
	namespace, base := SplitName(name)
	if CheckName("", namespace) != nil || CheckName("", base) != nil {
		return fault.Invalidf("the table's name %.140q must match [a-z0-9][a-z0-9_-]{0,62}, or be two such names with a dot between", name)
	}
	return nil
}

// NoNamespace says that there is none of this name.
func NoNamespace(name string) *fault.Error {
	return fault.About(name, fault.NamespaceNotFound, "there is no namespace %.80q")
}
