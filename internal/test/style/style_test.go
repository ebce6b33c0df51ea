package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const moduleRoot = "../../.."

// The only if or switch that may have an initialiser is `if err := step(); err != nil`.
func TestNoStepHidesInACondition(t *testing.T) {
	positions := token.NewFileSet()
	for _, path := range sourceFiles(t) {
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		if ast.IsGenerated(file) {
			continue
		}
		for node := range ast.Preorder(file) {
			if hidesStep(node) {
				t.Errorf("%s: put the initialiser on a line of its own; only `if err := …; err != nil` may have one",
					positions.Position(node.Pos()))
			}
		}
	}
}

func hidesStep(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init != nil && !isErrorCheck(node)
	case *ast.SwitchStmt:
		return node.Init != nil
	case *ast.TypeSwitchStmt:
		return node.Init != nil
	}
	return false
}

// isErrorCheck reports whether the initialiser assigns err, and the condition is exactly err != nil.
func isErrorCheck(statement *ast.IfStmt) bool {
	assignment, ok := statement.Init.(*ast.AssignStmt)
	isErr := func(target ast.Expr) bool { return types.ExprString(target) == "err" }
	return ok && slices.ContainsFunc(assignment.Lhs, isErr) && types.ExprString(statement.Cond) == "err != nil"
}

// sourceFiles lists the module's Go files, without tests and the folders that the go command ignores.
func sourceFiles(t *testing.T) (paths []string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(moduleRoot, "go.mod")); err != nil {
		t.Fatalf("finding the module's root: %v", err)
	}
	err := filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == moduleRoot {
			return err
		}
		name := entry.Name()
		ignored := name == "testdata" || strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_")
		switch {
		case entry.IsDir() && ignored:
			return filepath.SkipDir
		case !entry.IsDir() && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}
