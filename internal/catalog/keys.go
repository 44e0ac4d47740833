package catalog

import (
	"errors"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/expr"
	"github.com/postern-mcp/postern/internal/setting"
	"github.com/postern-mcp/postern/internal/yamldoc"
)

// only checks a mapping's keys against two space-separated lists. The second
// holds keys of the catalog format that this version does not implement: they
// are refused by name, since an ignored gate is an open one.
func only(n *yamldoc.Node, known, unsupported string) {
	n.Without(func(e yamldoc.Entry) bool {
		refused := slices.Contains(strings.Fields(unsupported), e.Name)
		if refused {
			notSupported(e.Key, "`"+e.Name+"`")
		}
		return refused
	}).Only(strings.Fields(known)...)
}

func notSupported(at *yamldoc.Node, what string) {
	at.Errorf("%s is not supported by this version of Postern, which refuses it rather than ignore it; remove it", what)
}

// loadSetting reads a value that is written in place, or as {env: NAME} or {file: PATH}.
func loadSetting(n *yamldoc.Node) setting.Setting {
	if n == nil {
		return setting.Setting{}
	}
	origin := setting.Origin{Place: n.Place(), Dir: n.Dir()}
	if !n.IsMapping() {
		text := n.Text()
		if strings.Contains(text, "${") {
			n.Errorf("${…} is not expanded in a setting; write {env: NAME} or {file: PATH}")
		}
		return setting.Literal(text, origin)
	}
	n.Only("env", "file")
	switch env, file := n.Get("env"), n.Get("file"); {
	case env != nil && file == nil:
		return setting.Env(env.Text(), origin)
	case file != nil && env == nil:
		return setting.File(file.Text(), origin)
	case env != nil || len(n.Entries()) == 0:
		n.Errorf("a setting has one source; write either {env: NAME} or {file: PATH}")
	}
	return setting.Setting{}
}

// checkedSetting is loadSetting, and tries now a value that is written in place.
func checkedSetting[T any](n *yamldoc.Node, resolve func(setting.Setting) (T, error)) setting.Setting {
	s := loadSetting(n)
	if text, written := s.Written(); written && text != "" {
		if _, err := resolve(s); err != nil {
			n.Errorf("%v", errors.Unwrap(err))
		}
	}
	return s
}

// compiled compiles a scalar, and is nil if the key is absent or at fault.
func compiled[T any](n *yamldoc.Node, compile func(string) (*T, error)) *T {
	text := n.Text()
	if text == "" {
		return nil
	}
	result, err := compile(text)
	if err != nil {
		n.Errorf("%v", err)
		return nil
	}
	return result
}

// expressions reads a mapping whose values are bare expressions, or more such mappings.
func expressions(n *yamldoc.Node, scope *expr.Scope) expr.Map {
	tree := expr.Map{}
	for _, entry := range n.Entries() {
		if entry.Value.IsMapping() {
			tree = append(tree, expr.Branch{Name: entry.Name, Tree: expressions(entry.Value, scope)})
		} else {
			tree = append(tree, expr.Branch{Name: entry.Name, Tree: compiled(entry.Value, scope.Expr)})
		}
	}
	return tree
}
