package args_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/tool"
)

func TestABlankThatCannotBeAValue(t *testing.T) {
	const row = `{"type":"object","required":["id"],"properties":{"id":{"type":"integer"},"n":{"type":"integer"},"note":{"type":"string"}}}`
	for _, c := range []struct{ declared, sent, read, write string }{
		{`"a?":{"enum":["x"]}`, `""`, `{}`, `a cannot be "": if there is no value for it, leave it out.`},
		{`"a?":{"type":"number"}`, `""`, `{}`, "leave it out"},
		{`"a?!":{"type":"boolean"}`, `""`, `{}`, "leave it out"},
		{`"a?":{"type":"string","format":"date"}`, `""`, `{}`, "leave it out"},
		{`"a?":{"type":"array"}`, `""`, `{}`, "leave it out"},
		{`"a":{"type":"integer","default":5}`, `""`, `{"a":5}`, "leave it out"},
		{`"a?":{"type":"string"}`, `""`, `{"a":""}`, ""},
		{`"a?":{"enum":["x",""]}`, `""`, `{"a":""}`, ""},
		{`"a":{"type":"integer"}`, `""`, "must be an integer", "must be an integer"},
		{`"a":{"items":` + row + `}`, `[{"id":1,"n":"","note":""}]`, `{"a":[{"id":1,"note":""}]}`, `a.0.n cannot be ""`},
		{`"a":` + row, `{"id":""}`, "a.id must be an integer", "a.id must be an integer"},
		{`"a?":{"items":{"type":"integer"}}`, `[""]`, "a.0 must be an integer", "a.0 must be an integer"},
	} {
		for _, write := range []bool{false, true} {
			got, message := parse(t, compile(t, "{"+c.declared+"}", args.Added{Write: write}), `{"a":`+c.sent+"}", &tool.Call{})
			want := c.read
			if write {
				want = cmp.Or(c.write, c.read)
			}
			if accepted := want[0] == '{'; accepted && (got != want || message != "") || !accepted && !strings.Contains(message, want) {
				t.Errorf("%s with %s, write %t: got %s and %q, want %s", c.declared, c.sent, write, got, message, want)
			}
		}
	}
}

func BenchmarkAnObjectOfBlanks(b *testing.B) {
	schema := compile(b, `{"a":{"additionalProperties":{"type":"integer"}}}`, args.Added{})
	for _, count := range []int{2_000, 20_000} {
		sent := []byte(`{"a":{"n":1`)
		for i := range count {
			sent = fmt.Appendf(sent, `,"%06d":""`, i)
		}
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				if got, message := parse(b, schema, string(sent)+"}}", &tool.Call{}); got != `{"a":{"n":1}}` {
					b.Fatalf("got %.100s and %q", got, message)
				}
			}
		})
	}
}
