package expr_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Each row is a text, " => ", and what it gives when it is bound, sent and spelled, or the one that all three give.
const needs = `
${caller.subject} => "ana"
${caller.email} => forbidden
${caller.?email} => forbidden
${caller.?email.optMap(e, e.lowerAscii())} => forbidden
${caller.claims.login} => forbidden
${caller.claims["null"]} => forbidden
${caller.claims.blank} => forbidden
${caller.claims.org.id} => forbidden
${"user:" + caller.claims.blank} => forbidden
user:${caller.email} => forbidden
${{"bo": "admin"}[caller.subject]} => forbidden
${caller.groups[0]} => forbidden
${delimited(caller.groups, ",")} => forbidden
${caller.groups.map(g, "team:" + g).join(" OR ") + " open"} => " open" | forbidden | forbidden
${(caller.groups + ["all"]).join(",") + " open"} => "all open"
${caller.?groups.orValue([]).join(",") + " open"} => " open"
${caller.groups} => [] | forbidden | forbidden
${merge(args.filter, {"team": caller.groups})} => {"team":[]} | forbidden | forbidden
${merge(args.filter, {"owner": caller.claims["null"]})} => forbidden
${{"state": args.filter.state, "owner": caller.subject}} => forbidden
${{?"owner": caller.claims.?login}} => forbidden
${proof.blank} => forbidden
owner:${caller.subject} ${args.filter} => invalid_arguments
owner:${caller.subject} ${args.?filter.orValue(null)} => null
${caller.claims.zero} => 0
${"admins" in caller.groups} => false
${caller.claims.blank == " "} => true
${caller.?email.hasValue()} => false
${true ? caller.subject : caller.email} => "ana"
${has(caller.email) ? caller.email : "nobody"} => "nobody"
${caller.?email.orValue(null)} => null
${caller.?email.orValue("").lowerAscii()} => ""
${caller.claims[?"null"].orValue("nobody")} => "nobody"
${caller.claims.?blank.orValue("nobody")} => "nobody"
${caller.claims.?login.or(caller.claims.?zero)} => 0
${caller.claims.?login.orValue(caller.email)} => forbidden
${caller.?groups.orValue([])} => []
${steps.found.row.id + 0.5} => 7.5
${steps.skipped.row.id} => null | rejected | rejected
${steps.found.row.none} => null | rejected | rejected
${preview.none} => null | rejected | rejected
${steps.found.row.blank} => "" | "" | rejected
${[steps.found.row].filter(r, r.id == 8)} => [] | [] | rejected
${steps.?skipped.row.id.orValue(null)} => null
${steps.found.row.?none.orValue(null)} => null
${args.filter} => null
state:${args.filter.state} => null`

func TestARequestDoesNotGoWithoutWhatNarrowsIt(t *testing.T) {
	reply := expr.Record(expr.Fields{"row": expr.Any})
	scope := expr.NewScope(expr.Fields{
		"args": expr.Record(expr.Fields{"filter": expr.Any}), "caller": expr.Caller, "proof": expr.Any, "preview": expr.Any,
		"steps": expr.Record(expr.Fields{"found": reply, "skipped": reply}),
	})
	parsed, err := value.Parse([]byte(`{"args":{},"proof":{"blank":""},"preview":{},"steps":{"found":{"row":{"id":7,"none":null,"blank":""}}}}`), value.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	vars := parsed.(value.Object).With("caller", expr.CallerValue(tool.Caller{Subject: "ana", Claims: []byte(`{"null":null,"blank":" ","zero":0}`)}))
	for row := range strings.SplitSeq(needs[1:], "\n") {
		text, answers, _ := strings.Cut(row, " => ")
		wants := strings.Split(answers, " | ")
		for i, use := range []expr.Use{expr.Bound, expr.Sent, expr.Spelled} {
			template, err := scope.For(use).Template(text)
			if err != nil {
				t.Fatalf("%s: %v", text, err)
			}
			v, err := template.Optional(t.Context(), vars)
			got := string(value.JSON(v))
			if err != nil {
				got = string(tool.AsError(err).Code)
			}
			if want := wants[i%len(wants)]; got != want {
				t.Errorf("%s, in use %d: got %s (%v), want %s", text, use, got, err, want)
			}
		}
	}
}

func TestAnArgumentThatMustBeSentIsFound(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {
			`args.note.join(",")`, `args.note + 1`, `size(args.note)`, `args.note.map(n, n)`, `"a" in args.note`, `string(args.note)`,
			`args.note ? 1 : 2`, `{"a": args.note * 2}`, `args.note < 5`,
		},
		false: {
			`args.note`, `args.note.under + 1`, `args.note[0]`, `delimited(args.note, ",")`, `json.encode(args.note)`, `{"a": [args.note]}`,
			`args.?note.orValue([]).join(",")`, `has(args.note) ? args.note + 1 : 0`, `args.note == null || args.note < 5`,
			`args.n == 1 ? args.note + 1 : 0`, `args.note in [1]`, `args.n + 1`,
		},
	} {
		for _, text := range texts {
			e, err := newScope().Expr(text)
			if err != nil {
				t.Fatal(err)
			}
			if got := slices.Contains(e.FailsWithout(), "note"); got != want {
				t.Errorf("%s: got %t, want %t", text, got, want)
			}
			if _, err := e.Optional(t.Context(), variables(t)); (err != nil) != want {
				t.Errorf("%s, without the argument: got the error %v", text, err)
			}
		}
	}
}
