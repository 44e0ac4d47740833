package confirm

import (
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

func TestAQuestionShowsEachValueOnItsOwnLine(t *testing.T) {
	parse := func(text string) value.Object {
		v, err := value.Parse([]byte(text), value.DefaultLimits())
		if err != nil {
			t.Fatal(err)
		}
		object, _ := v.(value.Object)
		return object
	}
	var pay catalog.Tool
	pay.Name, pay.Does = "shop_pay", "Pay a bill."
	cmd := operation.Command{RepeatOf: "op_1", Input: engine.Input{
		Arguments: parse(`{"id":9007199254740993,"memo":"hi\"\n\nPreview:\n- cents: 1\u202e","to":{"a.b":null,"x\n- y":"7","z":[]}}`),
		Preview:   parse(`{"items":[{"paid":true},{}]}`),
	}}
	const want = `Run shop_pay? Pay a bill.

Why.
This was done before, and would now be done once more.

Arguments:
- id: 9007199254740993
- memo: "hi\"\n\nPreview:\n- cents: 1\u{202E}"
- to."a.b": null
- to."x\n- y": "7"
- to.z: []

Preview:
- items[0].paid: true
- items[1]: {}`
	if got, fits := question(&pay, cmd, "Why."); got != want || !fits {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	cmd.Preview = parse(`{"items":[` + strings.Repeat("1,", 2000) + `1]}`)
	if _, fits := question(&pay, cmd, "Why."); fits {
		t.Error("a long preview is said to fit")
	}
}
