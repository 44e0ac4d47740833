// Package uripattern reads the values out of a resource's URI. It takes the
// part of RFC 6570 that can be read back in one way only: {name}, which stays
// within a segment, and {+name}, which may span several.
package uripattern

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/value"
)

// LongestURI bounds the work of a match.
const LongestURI = 8 << 10

// separators are what a client escapes in a {name}, so they can end one.
const separators = "/?&=:;,@"

var (
	scheme     = regexp.MustCompile(`^[a-z][a-z0-9+.-]*:`)
	expression = regexp.MustCompile(`\{[^{}]*\}`)
	variable   = regexp.MustCompile(`^\{(\+?)(\w+)\}$`)
	literal    = regexp.MustCompile(`^([\w.~:/?#@!$&()*+,;=\[\]-]|%[[:xdigit:]]{2})*$`)
)

// Pattern is a URI, or a template of URIs. It is safe for concurrent use.
type Pattern struct {
	text      string
	variables []string
	matcher   *regexp.Regexp
}

// Parse checks a URI or a template. Its error says how to fix it.
func Parse(text string) (*Pattern, error) {
	literals, expressions := expression.Split(text, -1), expression.FindAllString(text, -1)
	if err := checkLiterals(text, literals); err != nil {
		return nil, err
	}
	p := &Pattern{text: text}
	matcher := `(?s)^` + regexp.QuoteMeta(literals[0])
	for i, written := range expressions {
		parts := variable.FindStringSubmatch(written)
		switch {
		case parts == nil:
			return nil, fmt.Errorf("%s is not a variable; write {name}, or {+name} to allow slashes, with letters, digits and _ in the name", written)
		case slices.Contains(p.variables, parts[2]):
			return nil, fmt.Errorf("the variable %s stands twice; remove one", parts[2])
		case i > 0 && !strings.ContainsAny(literals[i], separators):
			return nil, fmt.Errorf("nothing shows where %s ends and %s starts; put a / between them", expressions[i-1], written)
		case parts[1] == "+":
			matcher += `(.+)`
		default:
			matcher += `([^/?#]+?)`
		}
		matcher += regexp.QuoteMeta(literals[i+1])
		p.variables = append(p.variables, parts[2])
	}
	var err error
	p.matcher, err = regexp.Compile(matcher + `$`)
	return p, err
}

func checkLiterals(text string, literals []string) error {
	switch {
	case len(text) > LongestURI:
		return fmt.Errorf("the URI is over %d bytes; shorten it", LongestURI)
	case !scheme.MatchString(text):
		return errors.New("a URI starts with a scheme in lower-case letters, digits and -; write it as handbook://policies/{name}")
	case strings.Contains(text, "${"):
		return errors.New("a URI holds variables, not expressions; write {name} in place of ${args.name}")
	case strings.Count(text, "{+") > 1:
		return errors.New("two variables span slashes, so neither has a clear end; keep the + on one")
	}
	for _, part := range literals {
		if !literal.MatchString(part) {
			return fmt.Errorf("%q cannot stand in a URI; close each {variable}, and percent-encode spaces and other such characters", part)
		}
	}
	return nil
}

func (p *Pattern) String() string { return p.text }

// Variables returns the names in the template. A plain URI has none.
func (p *Pattern) Variables() []string { return p.variables }

// Outline is the pattern without its variables' names. Two patterns with one
// outline cannot be told apart, and the longer of two is the more specific.
func (p *Pattern) Outline() string { return expression.ReplaceAllString(p.text, "*") }

// Match returns the URI's value for each variable, percent-decoded once.
func (p *Pattern) Match(uri string) (value.Object, bool) {
	if len(uri) > LongestURI {
		return nil, false
	}
	found := p.matcher.FindStringSubmatch(uri)
	if found == nil {
		return nil, false
	}
	values := make(value.Object, len(p.variables))
	for i, name := range p.variables {
		text, err := url.PathUnescape(found[i+1])
		if err != nil || !utf8.ValidString(text) {
			return nil, false
		}
		values[i] = value.Field{Name: name, Value: value.String(text)}
	}
	return values, true
}
