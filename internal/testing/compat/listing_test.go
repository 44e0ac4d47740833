package compat

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/printer"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/postern-mcp/postern/"

// exportedAPI has a line for each exported name, field and method of every
// package that a program can import. It reads the source, and so compiles nothing.
func exportedAPI(t *testing.T, root string) (lines []string) {
	err := filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || dir == root {
			return err
		}
		if name := entry.Name(); name[0] == '.' || slices.Contains([]string{"internal", "testdata", "node_modules", "e2e"}, name) {
			return fs.SkipDir
		}
		l := lister{T: t, root: root, name: strings.TrimPrefix(filepath.ToSlash(dir), root+"/"), internal: map[string]string{}}
		l.list()
		lines = append(lines, l.lines...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

// lister lists one package.
type lister struct {
	*testing.T
	root, name string
	// internal has the folder of each import that a program could not make.
	internal map[string]string
	lines    []string
}

func (l *lister) list() {
	p := l.parse(l.name)
	for _, imported := range p.Imports {
		if strings.Contains(imported, "/internal/") {
			l.internal[path.Base(imported)] = strings.TrimPrefix(imported, module)
		}
	}
	l.values(p.Consts, p.Vars)
	l.funcs(p.Funcs)
	for _, declared := range p.Types {
		l.typ(declared)
		l.values(declared.Consts, declared.Vars)
		l.funcs(declared.Funcs)
	}
}

// parse reads the exported names of the package in a folder. A command has none.
func (l *lister) parse(dir string) *doc.Package {
	names, _ := filepath.Glob(filepath.Join(l.root, dir, "*.go")) // The pattern is sound.
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(positions, name, nil, parser.ParseComments)
		if err != nil {
			l.Fatal(err)
		}
		if file.Name.Name != "main" {
			files = append(files, file)
		}
	}
	p, err := doc.NewFromFiles(positions, files, dir)
	if err != nil {
		l.Fatal(err)
	}
	return p
}

// behind returns the internal package and the name that e stands for, if it is such a name.
func (l *lister) behind(e ast.Expr) (*doc.Package, string) {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		if dir, ok := l.internal[l.text(selector.X)]; ok {
			return l.parse(dir), selector.Sel.Name
		}
	}
	return nil, ""
}

// constant returns a constant's type and value, from the internal package if it repeats one there.
func (l *lister) constant(typ, value ast.Expr) (_, _ ast.Expr) {
	p, name := l.behind(value)
	if p == nil {
		return typ, value
	}
	groups := p.Consts
	for _, declared := range p.Types {
		groups = append(groups, declared.Consts...)
	}
	for _, group := range groups {
		for _, spec := range group.Decl.Specs {
			if spec := spec.(*ast.ValueSpec); spec.Names[0].Name == name {
				return spec.Type, spec.Values[0]
			}
		}
	}
	return typ, value
}

func (l *lister) add(format string, a ...any) {
	l.lines = append(l.lines, l.name+": "+strings.Join(strings.Fields(fmt.Sprintf(format, a...)), " "))
}

func (l *lister) values(consts, vars []*doc.Value) {
	for _, group := range slices.Concat(consts, vars) {
		for _, spec := range group.Decl.Specs {
			spec := spec.(*ast.ValueSpec)
			for i, name := range spec.Names {
				if group.Decl.Tok == token.CONST && i < len(spec.Values) {
					typ, value := l.constant(spec.Type, spec.Values[i])
					l.add("const %s %s = %s", name, l.text(typ), l.text(value))
				} else {
					l.add("%s %s %s", group.Decl.Tok, name, l.text(spec.Type))
				}
			}
		}
	}
}

func (l *lister) funcs(funcs []*doc.Func) {
	for _, f := range funcs {
		name := f.Name
		if f.Recv != "" {
			name = "(" + f.Recv + ") " + name
		}
		l.add("func %s%s", name, strings.TrimPrefix(l.text(f.Decl.Type), "func"))
	}
}

// typ lists a type that is declared as an internal one with that one's fields,
// and an alias with its methods too.
func (l *lister) typ(declared *doc.Type) {
	spec := declared.Decl.Specs[0].(*ast.TypeSpec)
	underlying, comment := spec.Type, declared.Doc
	l.funcs(declared.Methods)
	if p, name := l.behind(underlying); p != nil {
		target := p.Types[slices.IndexFunc(p.Types, func(t *doc.Type) bool { return t.Name == name })]
		underlying = target.Decl.Specs[0].(*ast.TypeSpec).Type
		if spec.Assign.IsValid() {
			l.funcs(target.Methods)
		}
	}
	switch t := underlying.(type) {
	case *ast.StructType:
		l.add("type %s struct", spec.Name)
		l.members(spec.Name, t.Fields)
	case *ast.InterfaceType:
		// One more method breaks each program that implements the interface.
		if t.Incomplete || strings.Contains(strings.Join(strings.Fields(comment), " "), "Methods may be added") {
			l.add("type %s interface", spec.Name)
		} else {
			l.add("type %s interface of %d methods", spec.Name, t.Methods.NumFields())
		}
		l.members(spec.Name, t.Methods)
	default:
		l.add("type %s %s", spec.Name, l.text(t))
	}
}

func (l *lister) members(owner *ast.Ident, members *ast.FieldList) {
	for _, member := range members.List {
		var tag string
		if member.Tag != nil {
			tag = member.Tag.Value
		}
		if member.Names == nil {
			l.add("type %s embeds %s", owner, l.text(member.Type))
		}
		for _, name := range member.Names {
			l.add("type %s has %s %s %s", owner, name, l.text(member.Type), tag)
		}
	}
}

// text leaves out the names of parameters and results, which no program depends on.
func (l *lister) text(e ast.Expr) string {
	if e == nil {
		return ""
	}
	ast.Inspect(e, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncType:
			unname(node.Params)
			unname(node.Results)
		case *ast.SelectorExpr:
			if from, ok := node.X.(*ast.Ident); ok && l.internal[from.Name] != "" {
				l.Errorf("%s exposes the internal name %s.%s", l.name, from, node.Sel)
			}
		}
		return true
	})
	var text bytes.Buffer
	if err := printer.Fprint(&text, token.NewFileSet(), e); err != nil {
		l.Fatal(err)
	}
	return text.String()
}

func unname(fields *ast.FieldList) {
	if fields == nil {
		return
	}
	var unnamed []*ast.Field
	for _, field := range fields.List {
		unnamed = append(unnamed, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
	}
	fields.List = unnamed
}
