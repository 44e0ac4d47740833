package command

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/value"
)

// parseArguments reads name=value and name:=JSON. The first is sent as text,
// which the server reads by the argument's type, as it does for a model. No
// error quotes a value, since it may be sensitive.
func parseArguments(words []string) (value.Object, error) {
	arguments := value.Object{}
	for i, word := range words {
		name, text, found := strings.Cut(word, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		switch _, repeated := arguments.Lookup(name); {
		case !found || name == "":
			return nil, fmt.Errorf("argument %d is not name=value; put a value with spaces in quotes", i+1)
		case !utf8.ValidString(word):
			return nil, fmt.Errorf("argument %d is not UTF-8 text", i+1)
		case repeated:
			return nil, fmt.Errorf(`%q is given twice; write a list as JSON, such as '["a","b"]'`, name)
		}
		var v value.Value = value.String(text)
		if isJSON {
			var err error
			if v, err = value.Parse([]byte(text), value.DefaultLimits()); err != nil {
				return nil, fmt.Errorf("%q has := and no usable JSON after it; for text, write = alone", name)
			}
		}
		arguments = append(arguments, value.Field{Name: name, Value: v})
	}
	return arguments, nil
}
