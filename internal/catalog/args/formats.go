package args

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postern-mcp/postern/internal/value"
)

var (
	// textFormats is those that the validator asserts by itself.
	textFormats = []string{
		"date", "date-time", "time", "duration", "period", "email", "hostname", "ipv4", "ipv6", "uuid", "semver",
		"uri", "uri-reference", "uri-template", "iri", "iri-reference", "json-pointer", "relative-json-pointer", "regex",
	}
	// integerBits has OpenAPI's names for what a backend can hold without overflow.
	integerBits = map[string]int{"int32": 32, "int64": 64}

	formats = slices.Concat(textFormats, slices.Sorted(maps.Keys(integerBits)))
)

// AssertsFormat reports whether an argument may have the format.
func AssertsFormat(name string) bool { return slices.Contains(formats, name) }

func assertFormats(compiler *jsonschema.Compiler) {
	compiler.AssertFormat()
	for name, bits := range integerBits {
		compiler.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(v any) error {
			number, isNumber := v.(json.Number)
			if !isNumber {
				return nil
			}
			whole, _ := value.Number(number).Whole()
			_, err := strconv.ParseInt(string(whole), 10, bits)
			return err
		}})
	}
}
