// Package setting holds a URL, address or secret that is written in the
// catalog, in an environment variable or in a file. Nothing is read until the
// server that needs the value asks for it.
package setting

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/text/textfile"
)

// maxFileBytes is far above any key or certificate chain, and stops a path
// such as /dev/zero.
const maxFileBytes = 1 << 20

type source int

const (
	unset source = iota
	literal
	environment
	file
)

// Setting is a value that may be secret. It prints as where it is declared,
// never as what it holds. The zero Setting is unset.
type Setting struct {
	source source
	// held is the value, the variable's name or the file's path. It is a pointer
	// because fmt calls no method of a Setting that lies in an unexported field.
	held   *string
	origin Origin
}

// Origin is where a setting is declared.
type Origin struct {
	// Place is "file:line:column".
	Place string
	// Dir is the folder that relative paths start from.
	Dir string
}

// Literal is a value written in place.
func Literal(text string, at Origin) Setting { return Setting{literal, new(trim(text)), at} }

// Env is the value of an environment variable.
func Env(name string, at Origin) Setting { return Setting{environment, &name, at} }

// File is the content of a file.
func File(path string, at Origin) Setting { return Setting{file, new(join(at.Dir, path)), at} }

func (s Setting) text() string {
	if s.held == nil {
		return ""
	}
	return *s.held
}

// IsSet reports whether the catalog declares the setting.
func (s Setting) IsSet() bool { return s.source != unset }

// Place is where the setting is declared, as "file:line:column".
func (s Setting) Place() string { return s.origin.Place }

// Written returns the value if it stands in the catalog itself.
func (s Setting) Written() (string, bool) {
	if s.source != literal {
		return "", false
	}
	return s.text(), true
}

// SameSource reports whether two settings are bound to have one value.
func (s Setting) SameSource(other Setting) bool {
	return s.text() != "" && s.source == other.source && s.text() == other.text()
}

// Source is equal for settings that are declared alike, on whichever line. It holds no secret.
func (s Setting) Source() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%d %q %q", s.source, s.text(), s.origin.Dir))
}

// Resolve returns the current value, which is empty only for an unset Setting.
// A file is read on each call, so it may be rotated.
func (s Setting) Resolve() (string, error) {
	switch s.source {
	case environment:
		text := clean(os.Getenv(s.text()))
		if text == "" {
			return "", s.Errorf("the environment variable %s is unset or empty; set it for this process", s.text())
		}
		return text, nil
	case file:
		return s.readFile()
	default:
		return s.text(), nil
	}
}

// ResolvePath resolves a setting that names a file, to an absolute path. A
// relative one starts from the file that holds it.
func (s Setting) ResolvePath() (string, error) {
	path, err := s.Resolve()
	if path == "" {
		return "", err
	}
	return s.Locate(path)
}

// ErrRelative refuses a relative path in a variable. It would name another file
// once the process starts in another folder.
var ErrRelative = errors.New("a relative path, which would change with the working folder")

// Locate makes absolute a path that is part of the setting's value.
func (s Setting) Locate(path string) (string, error) {
	switch s.source {
	case literal:
		path = join(s.origin.Dir, path)
	case file:
		path = join(filepath.Dir(s.text()), path)
	case environment:
		if !filepath.IsAbs(path) {
			return "", s.relative(path)
		}
	case unset:
	}
	return filepath.Abs(path)
}

func (s Setting) relative(path string) error {
	absolute, err := filepath.Abs(path)
	// It may be the DSN of another kind of database, with a password.
	if err != nil || strings.ContainsAny(path, ":@=") {
		absolute = "an absolute one"
	}
	return s.Errorf("the environment variable %s holds %w; write %s in its place", s.text(), ErrRelative, absolute)
}

// Errorf returns an error that starts with the setting's place in the catalog
// and wraps the rest.
func (s Setting) Errorf(format string, a ...any) error {
	return fmt.Errorf("%s: %w", s.origin.Place, fmt.Errorf(format, a...))
}

func (s Setting) String() string { return "the setting at " + s.origin.Place }

// GoString keeps the value out of %#v.
func (s Setting) GoString() string { return s.String() }

// LogValue keeps the value out of logs.
func (s Setting) LogValue() slog.Value { return slog.StringValue(s.String()) }

func (s Setting) readFile() (string, error) {
	f, err := os.Open(s.text())
	if err != nil {
		return "", s.Errorf("%w; create the file, or correct the path", err)
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	switch text := clean(content); {
	case err != nil:
		return "", s.Errorf("%w; name a file that can be read", err)
	case len(content) > maxFileBytes:
		return "", s.Errorf("%s is over 1 MiB; name the file that holds only the value", s.text())
	// UTF-16 to which another program has added a byte ends in U+FFFD.
	case strings.ContainsRune(text, 0) || !utf8.ValidString(text) || strings.HasSuffix(text, "\uFFFD"):
		return "", s.Errorf("%s is not text; save it as UTF-8", s.text())
	case text == "":
		return "", s.Errorf("%s is empty; put the value in it", s.text())
	default:
		return text, nil
	}
}

// clean undoes what editors and `echo` add to a value.
func clean[T string | []byte](content T) string { return trim(textfile.Decode(content)) }

func trim(text string) string { return strings.Trim(text, " \t\r\n") }

func join(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
