package mcp

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Catalogs hold pins, so the way that they are computed may never change.
func TestPinIsTheHashOfTheCanonicalSchemasAndAnnotations(t *testing.T) {
	got := Pin(object(t, `{"name":"a","outputSchema":{"type":"object"},"description":"b",
		"inputSchema":{"type":"object", "required":["x"]},"annotations":{"readOnlyHint":true}}`))
	canonical := `{"annotations":{"readOnlyHint":true},"inputSchema":{"required":["x"],"type":"object"},"outputSchema":{"type":"object"}}`
	want(t, "pin", got, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(canonical))))
}

func TestPinIgnoresOrderAndSeesEveryChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var fields value.Object
		for _, name := range rapid.SliceOfNDistinct(rapid.String(), 1, 6, rapid.ID).Draw(t, "names") {
			fields = append(fields, value.Field{Name: name, Value: value.String(rapid.String().Draw(t, "value"))})
		}
		part := rapid.SampledFrom([]string{"inputSchema", "outputSchema", "annotations"}).Draw(t, "part")
		pin := func(fields value.Object) string { return Pin(value.Object{{Name: part, Value: fields}}) }
		if pin(fields) != pin(rapid.Permutation(fields).Draw(t, "shuffled")) {
			t.Error("the order of fields changed the pin")
		}
		if pin(fields) == pin(fields.With(fields[0].Name, value.Bool(true))) {
			t.Error("a changed field left the pin as it was")
		}
	})
}

func TestAChangedDefinitionTurnsOffAPinnedToolUntilItChangesBack(t *testing.T) {
	const changed = `{"name":"look","inputSchema":{"type":"object","required":["x"]},"annotations":{"readOnlyHint":true}}`
	server, client := serve(t, upstreamtest.Modern)
	pinned := Call{Tool: "look", Pin: Pin(object(t, `{"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`))}
	for range 3 {
		_, err := client.Read(t.Context(), pinned)
		must(t, err)
	}
	want(t, "lists", len(server.Received("tools/list")), 1)

	server.On("tools/list", upstreamtest.Answer(`{"tools":[`+changed+`]}`))
	client.advance(listLife)
	client.refused(t, pinned, tool.Unavailable, Pin(object(t, changed)))
	want(t, "calls", len(server.Received("tools/call")), 3)

	server.On("tools/list", upstreamtest.Answer(upstreamtest.Tools))
	client.advance(listLife)
	_, err := client.Read(t.Context(), pinned)
	must(t, err)
}

func TestAReadNeedsAListedToolThatOnlyReads(t *testing.T) {
	server, client := serve(t, upstreamtest.Modern)
	client.refused(t, Call{Tool: "change"}, tool.Unavailable, "readOnlyHint")
	client.refused(t, Call{Tool: "missing", Safe: true}, tool.Unavailable, "not in the upstream's list")
	want(t, "calls", len(server.Received("tools/call")), 0)
	_, err := client.Read(t.Context(), Call{Tool: "change", Safe: true})
	must(t, err)
}

func TestEveryPageIsReadAndABadDefinitionSpoilsOnlyItself(t *testing.T) {
	const reads = `"annotations":{"readOnlyHint":true}`
	server, client := serve(t, upstreamtest.Modern)
	server.On("tools/list", func(w http.ResponseWriter, r message) {
		fmt.Fprint(w, r.Result(map[string]string{
			"": `{"nextCursor":"2","tools":[7,{"name":"twice"},{"name":"deep",` + reads +
				`,"inputSchema":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}]}`,
			"2": `{"tools":[{"name":"twice",` + reads + `},{"name":"text","annotations":{"readOnlyHint":"true"}},{"name":"look",` + reads + `}]}`,
		}[r.Params.Cursor]))
	})
	client.read(t, "look", `{}`)
	client.refused(t, Call{Tool: "twice"}, tool.Unavailable, "listed twice")
	client.refused(t, Call{Tool: "deep"}, tool.Unavailable, "limits")
	client.refused(t, Call{Tool: "text"}, tool.Unavailable, "readOnlyHint")
}

func TestAnEndlessListIsCutOff(t *testing.T) {
	for cause, page := range map[string]string{
		"pages":           `{"nextCursor":"%s"}`,
		"backend's reply": `{"nextCursor":"%s","tools":[{"name":"` + strings.Repeat("x", 5000) + `"}]}`,
	} {
		server, client := serve(t, upstreamtest.Modern)
		server.On("tools/list", func(w http.ResponseWriter, r message) { fmt.Fprint(w, r.Result(fmt.Sprintf(page, r.ID))) })
		client.refused(t, look, tool.Unavailable, cause)
	}
}

func TestAListEndsAtACursorThatRepeats(t *testing.T) {
	server, client := serve(t, upstreamtest.Modern)
	server.On("tools/list", func(w http.ResponseWriter, r message) {
		next := map[string]string{"": "a", "a": "b", "b": "a"}[r.Params.Cursor]
		fmt.Fprint(w, r.Result(fmt.Sprintf(`{"nextCursor":%q,"tools":[{"name":"look%s","annotations":{"readOnlyHint":true}}]}`, next, r.Params.Cursor)))
	})
	client.read(t, "lookb", `{}`)
	want(t, "pages", len(server.Received("tools/list")), 3)
}
