package args_test

import (
	"testing"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func TestASensitiveArgumentHidesNoAmountOrChoice(t *testing.T) {
	schema := compile(t, `{"cents":{"type":"integer","maximum":9000},"to":{"enum":["savings"]},"id":{"type":"string","format":"uuid"},
		"memo":{"type":"string"},"pins!":{"type":"array","items":{"type":"string"}}}`, args.Added{})
	const id = "0a1b2c3d-0000-4000-8000-00000000000f"
	for sent, want := range map[string]string{
		`{"cents":5000,"to":"savings","id":"` + id + `","memo":"5000","pins":["5000","savings","` + id + `"]}`: `{"cents":5000,"to":"savings","id":"` + id + `","memo":"*","pins":"*"}`,
		// A secret that was sent in the wrong place is seldom valid there.
		`{"cents":4111111,"to":"4111111","id":"4111111","memo":"x","pins":["4111111"]}`: `{"cents":"*","to":"*","id":"*","memo":"x","pins":"*"}`,
	} {
		arguments, _ := schema.Parse([]byte(sent), &tool.Call{})
		if got := string(value.JSON(schema.Masked(arguments, func(value.Value) string { return "*" }))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
