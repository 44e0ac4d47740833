package command

import (
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/value"
)

func FuzzParseArguments(f *testing.F) {
	for _, seed := range []string{"a=1", "a==", "a:=[1e400]", `a:={"b":null}`, "=", ":=1", "a", "a=\xff", `a"b=\`, "b=twice"} {
		f.Add(seed, "b=2")
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		words := []string{first, second}
		arguments, err := parseArguments(words)
		if err != nil {
			return
		}
		within := value.DefaultLimits()
		within.Nesting++
		sent, err := value.Parse(value.JSON(arguments), within)
		if err != nil || !value.Equal(sent, arguments) || len(arguments) != len(words) {
			t.Fatalf("%q is sent as %s (%v)", words, value.JSON(arguments), err)
		}
		for i, field := range arguments {
			if !strings.HasPrefix(words[i], field.Name+":=") && field.Name+"="+value.Text(field.Value) != words[i] {
				t.Errorf("%q is read as %s", words[i], value.JSON(arguments[i:i+1]))
			}
		}
	})
}
