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

// parse reads JSON or YAML, and keeps the order of keys and the digits of numbers.
func parse(name string, content []byte) (value.Value, error) {
	if admission.Values(content) > mostValues {
		return nil, fmt.Errorf("%s has over %d million values; import a part of it, such as one tag's paths", name, mostValues/1_000_000)
	}
	text := textfile.Decode(content)
	switch start := strings.TrimSpace(text); {
	case strings.HasPrefix(start, "<"):
		return nil, fmt.Errorf("%s is a web page or XML; give the OpenAPI document that it shows, such as /openapi.json", name)
	case strings.HasPrefix(start, "{") && strings.HasPrefix(strings.TrimSpace(start[1:]), `"`):
		return parseJSON(name, text)
	}
	v, err := parseYAML(name, content)
	if err != nil && strings.HasSuffix(strings.ToLower(name), ".json") {
		return parseJSON(name, text) // Advice on YAML would mislead.
	}
	return v, err
}

func parseJSON(name, text string) (value.Value, error) {
	v, err := value.Parse([]byte(text), documentLimits)
	if err == nil {
		return v, nil
	}
	// value.Parse gives no position.
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](json.Unmarshal([]byte(text), new(jsontext.Value), value.Lenient)); ok {
		line := 1 + strings.Count(text[:min(int(syntax.ByteOffset), len(text))], "\n")
		return nil, fmt.Errorf("%s:%d: this is not valid JSON (%w); correct it, or get the document again", name, line, syntax.Err)
	}
	return nil, fmt.Errorf("%s: %w; correct the document", name, err)
}

func parseYAML(name string, content []byte) (value.Value, error) {
	var problems yamldoc.Problems
	root := yamldoc.Parse(name, content, &problems)
	if len(problems) > 0 {
		return nil, errors.New(problems[0].String())
	}
	// An odd scalar, such as the example 007, is no reason to refuse a document.
	return root.LenientValue(), nil
}
