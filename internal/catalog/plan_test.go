package catalog_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

const plannedTool = `
services:
  other: {type: http, url: "https://other.example.com", credentials: {open: {none: true}}}
  shop:
    type: http
    url: https://shop.example.com
    credentials: {open: {none: true}}
    write:
      pay:
        does: Pay.
        use_when: Asked.
        credential: open
        timeout: 20s
        args:
          id: {type: string, format: uuid, description: An id.}
          to: {type: object, properties: {description: {type: string, title: Words., maxLength: 9}}}
          cents: {type: integer, default: 5}
        locks: ["${caller.claims.region}"]
        preview: {http: {path: "/${caller.client}"}, if_none: Gone.}
        allow: [{if: '"a" in caller.scopes', else: Not you.}]
        budget: [{sum: args.cents, max: 5, per: 1h}]
        approval: {self: true, summary: Go on.}
        errors: [{status: 402, message: Too dear.}]
        steps:
          - {service: other, credential: open, http: {path: /a}, if_none: Absent.}
          - {fail_if: "false", message: Never.}
          - http: {method: POST, path: "/${caller.claims.tenant}", json: {message: Hello.}}
`

func planned(t *testing.T, edit ...string) *catalog.Tool {
	t.Helper()
	text := strings.NewReplacer(edit...).Replace(plannedTool)
	if len(edit) > 0 && text == plannedTool {
		t.Fatalf("the edit %q changes nothing", edit)
	}
	file := filepath.Join(t.TempDir(), "postern.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := catalog.Load(catalog.Source{File: file})
	if err != nil {
		t.Fatal(err)
	}
	return c.WriteTools()[0]
}

func TestWordingIsNoPartOfAPlan(t *testing.T) {
	before := planned(t).Plan
	if got, want := fmt.Sprint(before.Facts), "[caller.claims.region caller.claims.tenant caller.client]"; got != want || before.Longest != time.Minute {
		t.Errorf("got the facts %s and at most %s, want %s and a minute", got, before.Longest, want)
	}
	edits := [][]string{{"use_when", "not_for"}, {", else: Not you.", ""}, {", description: An id.", ""}}
	for _, text := range []string{"Pay.", "Asked.", "An id.", "Words.", "Gone.", "Not you.", "Go on.", "Too dear.", "Absent.", "Never."} {
		edits = append(edits, []string{text, `"For ${caller.email}."`})
	}
	for _, edit := range edits {
		if after := planned(t, edit...).Plan; after.Behaviour != before.Behaviour || fmt.Sprint(after.Facts) != fmt.Sprint(before.Facts) {
			t.Errorf("the edit %q changed the plan", edit)
		}
	}
	for _, edit := range [][]string{
		{"Hello.", "Bye."}, {"maxLength: 9", "maxLength: 8"}, {"default: 5", "default: 6"}, {", if_none: Absent.", ""},
		{"status: 402", "status: 403"}, {"other.example.com", "third.example.com"}, {"shop.example.com", "third.example.com"},
	} {
		if planned(t, edit...).Plan.Behaviour == before.Behaviour {
			t.Errorf("the edit %q left the behaviour as it was", edit)
		}
	}
}

func TestABudgetCountsTheSameHoweverItsSumIsWritten(t *testing.T) {
	counts := func(sum string) string { return planned(t, "sum: args.cents", "sum: '"+sum+"'").Budgets[0].Counts }
	for a, b := range map[string]string{" ( args . cents ) ": "args.cents", "args.cents*2 // twice": "args.cents * 2", "[1].map(x,x)[0]": "[ 1 ].map( x, x )[0]"} {
		if counts(a) != counts(b) {
			t.Errorf("%q counts %q, and %q counts %q", a, counts(a), b, counts(b))
		}
	}
	if counts("args.cents * 2") == counts("args.cents * 3") {
		t.Error("two sums count the same")
	}
}

func TestAValueWithOneMeaningHasOneSpelling(t *testing.T) {
	const upper, lower = `"6F9619FF-8B86-D011-B42D-00C04FC964FF"`, `"6f9619ff-8b86-d011-b42d-00c04fc964ff"`
	for _, c := range []struct {
		schema, a, b string
		same         bool
	}{
		{"type: string, format: uuid", upper, lower, true},
		{"type: string", upper, lower, false},
		{"type: array, items: {type: object, properties: {a: {type: string, format: uuid}}}", `[{"a":` + upper + `}]`, `[{"a":` + lower + `}]`, true},
		{"anyOf: [{type: string, format: uuid}, {type: integer}]", upper, lower, true},
		{"anyOf: [{type: string, format: uuid}, {type: string}]", upper, lower, false},
		{"type: string, format: date-time", `"2026-01-01T14:00:00.0+02:00"`, `"2026-01-01t12:00:00z"`, true},
		{"type: string, format: date-time", `"2026-01-01T12:00:00+02:00"`, `"2026-01-01T12:00:00Z"`, false},
		{"type: string, format: email", `"ann@Example.com"`, `"ann@example.com"`, true},
		{"type: string, format: email", `"Ann@example.com"`, `"ann@example.com"`, false},
		{"type: string, format: ipv6", `"2001:DB8:0::1"`, `"2001:db8::1"`, true},
		{"type: string, format: hostname", `"A.example.com"`, `"a.example.com"`, true},
	} {
		schema := planned(t, "type: string, format: uuid, description: An id.", c.schema).Args
		spelled := func(id string) value.Object { return schema.OneSpelling(schema.AsSent([]byte(`{"id":` + id + `}`))) }
		if value.Equal(spelled(c.a), spelled(c.b)) != c.same {
			t.Errorf("under {%s}, %s and %s are one: %t", c.schema, c.a, c.b, !c.same)
		}
	}
}
