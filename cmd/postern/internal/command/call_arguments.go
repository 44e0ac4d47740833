package command

import (
	"errors"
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
		argument, err := parsePair(word)
		if err != nil {
			return nil, fmt.Errorf("argument %d %w", i+1, err)
		}
		if _, repeated := arguments.Lookup(argument.Name); repeated {
			return nil, fmt.Errorf(`%q is given twice; write a list as JSON, such as '["a","b"]'`, argument.Name)
		}
		arguments = append(arguments, argument)
	}
	return arguments, nil
}

// parsePair returns an error that completes "it …".
func parsePair(word string) (value.Field, error) {
	name, text, found := strings.Cut(word, "=")
	name, isJSON := strings.CutSuffix(name, ":")
	switch {
	case !found || name == "":
		return value.Field{}, errors.New("is not name=value; put a value with spaces in quotes")
	case !utf8.ValidString(word):
		return value.Field{}, errors.New("is not UTF-8 text")
	case !isJSON:
		return value.Field{Name: name, Value: value.String(text)}, nil
	}
	parsed, err := value.Parse([]byte(text), value.DefaultLimits())
	if err != nil {
		return value.Field{}, fmt.Errorf("has no usable JSON after %q; for text, write = alone", name+":=")
	}
	return value.Field{Name: name, Value: parsed}, nil
}
