package openapi

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/text/textfile"
	"github.com/postern-mcp/postern/internal/value"
)

// documentLimits let pass the largest double written out, which generators give as a maximum.
var documentLimits = value.Limits{Nesting: 200, NumberLength: 400, Exponent: 400}

// mostValues bounds the memory of a document, which its size alone does not.
const mostValues = 4_000_000

// parse reads JSON or YAML, and keeps the order of keys and the digits of numbers. Of a repeated key, the last counts.
func (d *document) parse(name string, content []byte) (value.Value, error) {
	if admission.Values(content) > mostValues {
		return nil, fmt.Errorf("%s has over %d million values; import a part of it, such as one tag's paths", name, mostValues/1_000_000)
	}
	text := textfile.Decode(content)
	switch start := strings.TrimSpace(text); {
	case strings.HasPrefix(start, "<"):
		return nil, fmt.Errorf("%s is a web page or XML; give the OpenAPI document that it shows, such as /openapi.json", name)
	case strings.HasPrefix(start, "{") && strings.HasPrefix(strings.TrimSpace(start[1:]), `"`):
		return d.parseJSON(name, text)
	}
	v, err := d.parseYAML(name, content)
	if err != nil && strings.HasSuffix(strings.ToLower(name), ".json") {
		return d.parseJSON(name, text) // Advice on YAML would mislead.
	}
	return v, err
}

func (d *document) parseJSON(name, text string) (value.Value, error) {
	v, err := value.ParseReply([]byte(text), documentLimits)
	if err == nil {
		d.noteRepeats(name, text)
		return v, nil
	}
	// value.ParseReply gives no position.
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](json.Unmarshal([]byte(text), new(jsontext.Value), value.Lenient)); ok {
		line := 1 + strings.Count(text[:min(int(syntax.ByteOffset), len(text))], "\n")
		return nil, fmt.Errorf("%s:%d: this is not valid JSON (%w); correct it, or get the document again", name, line, syntax.Err)
	}
	return nil, fmt.Errorf("%s: %w; correct the document", name, err)
}

// noteRepeats takes JSON that is valid.
func (d *document) noteRepeats(name, text string) {
	var open []map[string]bool
	line, counted := 1, 0
	decoder := jsontext.NewDecoder(strings.NewReader(text), value.Lenient)
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		switch within, read := decoder.StackIndex(decoder.StackDepth()); {
		case token.Kind() == '{':
			open = append(open, map[string]bool{})
		case token.Kind() == '}':
			open = open[:len(open)-1]
		case token.Kind() != '"' || within != '{' || read%2 == 0:
		case open[len(open)-1][token.String()]:
			at := int(decoder.InputOffset())
			line, counted = line+strings.Count(text[counted:at], "\n"), at
			d.noteRepeat(name, token.String(), line)
		default:
			open[len(open)-1][token.String()] = true
		}
	}
}

func (d *document) noteRepeat(name, key string, line int) {
	d.notef("%s:%d: `%s` is given twice, so its earlier value is left out", name, line, value.Shorten(key, 100))
}

func (d *document) parseYAML(name string, content []byte) (value.Value, error) {
	var problems yamldoc.Problems
	root := yamldoc.ParseLenient(name, content, &problems, func(key string, line int) { d.noteRepeat(name, key, line) })
	if len(problems) > 0 {
		return nil, errors.New(problems[0].String())
	}
	// An odd scalar, such as the example 007, is no reason to refuse a document.
	return root.LenientValue(), nil
}
