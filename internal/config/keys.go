package config

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Year is the longest that a duration may be.
const Year = 366 * 24 * time.Hour

// PortableName matches what every MCP client accepts as the name of a tool or an argument. It is safe in a URL too.
var PortableName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Only checks a mapping's keys against a space-separated list, and returns the
// mapping as it was likely meant.
func Only(n *yamldoc.Node, known string) *yamldoc.Node { return n.Only(strings.Fields(known)...) }

// LoadSetting reads a value that is written in place, or as {env: NAME} or {file: PATH}.
func LoadSetting(n *yamldoc.Node) setting.Setting {
	if n == nil {
		return setting.Setting{}
	}
	origin := setting.Origin{Place: n.Place(), Dir: n.Dir()}
	if !n.IsMapping() {
		text := n.Text()
		if strings.Contains(text, "${") {
			n.Errorf("${…} is not expanded in a setting; write {env: NAME} or {file: PATH}")
			return setting.Setting{}
		}
		return setting.Literal(text, origin)
	}
	source := n.Only("env", "file")
	switch env, file := source.Get("env"), source.Get("file"); {
	case env != nil && file == nil:
		return setting.Env(LoadVariableName(env), origin)
	case file != nil && env == nil:
		return setting.File(file.Text(), origin)
	case env != nil || n.IsEmpty():
		n.Errorf("a setting has one source; write either {env: NAME} or {file: PATH}")
	}
	return setting.Setting{}
}

var variable = regexp.MustCompile(`^[A-Za-z0-9_.-]*$`)

// LoadVariableName reads the name of an environment variable. It does not quote
// a wrong name, which may be the secret itself.
func LoadVariableName(n *yamldoc.Node) string {
	name := n.Text()
	if !variable.MatchString(name) {
		n.Errorf("this is not the name of an environment variable; write the name alone, as {env: DATABASE_URL}")
	}
	return name
}

// CheckedSetting is LoadSetting, and tries now a value that is written in place.
func CheckedSetting[T any](n *yamldoc.Node, resolve func(setting.Setting) (T, error)) setting.Setting {
	s := LoadSetting(n)
	if text, written := s.Written(); written && text != "" {
		if _, err := resolve(s); err != nil {
			n.Errorf("%v", errors.Unwrap(err))
		}
	}
	return s
}

// Compiled compiles a scalar, and is nil if the key is absent or at fault.
func Compiled[T any](n *yamldoc.Node, compile func(string) (*T, error)) *T {
	text := n.Text()
	if text == "" {
		return nil
	}
	result, err := compile(text)
	if err != nil {
		n.Errorf("%v", err)
		return nil
	}
	if placed, ok := any(result).(interface{ DeclaredAt(n *yamldoc.Node) }); ok {
		placed.DeclaredAt(n)
	}
	return result
}

// LoadSource is LoadSetting for a credential, which resolves it anew on each use. It is nil if the key is absent.
func LoadSource(n *yamldoc.Node) credential.Source {
	if n == nil {
		return nil
	}
	return LoadSetting(n).Resolve
}
