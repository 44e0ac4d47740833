package lint_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/cmd/postern/internal/finding"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

const writeToAPI = "type: http\nurl: https://example.com\nread: null\ncredentials: {reporter: null, cashier: {dsn: null, none: true}}\n" +
	"write: {record_payment: {sql: null, args: {invoice_id: null}, waive: {unshaped-reply: Tested elsewhere.}, %s}}"

func TestAnOptionalArgumentThatMustBeSent(t *testing.T) {
	t.Parallel()
	form := fmt.Sprintf(onAPI, "args: {labels: {type: array, items: {enum: [a]}, maxItems: 9, optional: true, description: Labels.}, "+
		"closed: {type: boolean, optional: true, description: Whether.}}, returns: {kind: text}, %s")
	const joined = `http: {path: /a, query: {labels: "${args.labels.join(',')}"}}`
	wantRules(t, form, rule.Invalid, joined, `steps: [{when: args.closed, http: {path: /a}}]`, `http: {path: /a}, allow: [{if: size(args.labels) < 3}]`,
		`steps: [{when: has(args.labels), http: {path: /a}}, {`+joined+`}]`)
	wantRules(t, form, "", `http: {path: /a, query: {labels: "${delimited(args.labels, ',')}", closed: "${args.closed}"}}`,
		`http: {path: /a, query: {labels: "${args.?labels.orValue([]).join(',')}"}}`,
		`steps: [{when: has(args.labels), `+joined+`}]`, `steps: [{fail_if: args.labels == null, message: Send labels.}, {`+joined+`}]`,
		`http: {path: /a}, if_none: "Nothing has ${args.labels.join(',')}. Try others."`)
	wantRules(t, onWrite, rule.Invalid, `args: {note: {type: [string, "null"], maxLength: 9, description: A note.}}, locks: ["${args.note.trim()}"]`)
	wantRules(t, `prompts: {chase: {description: Chase a debt., args: {tone: {optional: true}}, text: %q}}`, rule.Invalid, "Be ${args.tone.upperAscii()}.")
}

func TestAWriteIsAskedHowItsSuccessIsTold(t *testing.T) {
	t.Parallel()
	const mutation = `http: {method: POST, path: /, json: {query: "mutation { pay }"}}`
	wantRules(t, writeToAPI, rule.SuccessRule, mutation, "http: {method: POST, path: /graphql}", "http: {method: POST, path: /chat.postMessage}",
		`http: {method: POST, path: /, json: {jsonrpc: "2.0"}}`, mutation+", errors: [{status: 402, message: Ask for another card.}]")
	wantRules(t, writeToAPI, "", "http: {method: POST, path: /payments.json}", mutation+", succeeded_if: steps.last.body.data.pay != null",
		mutation+", errors: [{if: has(steps.last.body.errors), message: Tell the user.}]")
	wantRules(t, strings.Replace(writeToAPI, "waive: {unshaped-reply: Tested elsewhere.}, ", "", 1), rule.SuccessRule, "http: {method: POST, path: /a}, returns: {fields: [ok]}")
}

func TestOnlyClaimsThatTheLoginServerNeverIssuesAreFlagged(t *testing.T) {
	t.Parallel()
	issuer, err := login.New(login.Options{URL: "http://localhost"})
	if err != nil {
		t.Fatal(err)
	}
	token, err := issuer.Issue(login.Grant{Subject: "s", Email: "e", EmailVerified: true, Client: "c", Audience: "a", Scopes: []string{"s"}, Groups: []string{"g"}})
	if err != nil {
		t.Fatal(err)
	}
	var claims map[string]any
	if err := json.NewDecoder(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(strings.Split(token, ".")[1]))).Decode(&claims); err != nil {
		t.Fatal(err)
	}
	const form = "auth: {grants: [{if: '%s', scopes: [billing:read]}]}\n" +
		"login: {url: https://example.com/login, redis: {env: R}, secret: {env: S}, provider: {url: https://id.example.com, client: {id: c}}}"
	for name := range claims {
		wantRules(t, form, "", "has(caller.claims."+name+")")
	}
	wantRules(t, form, rule.UnissuedClaim, `caller.claims.login == "a"`, `caller.claims["https://example.com/org"] == "a"`)
	passedOn := strings.Replace(form, "client: {id: c}", "client: {id: c}, claims: {others: {login: preferred_username}}", 1)
	wantRules(t, passedOn, "", `caller.claims.login == "a"`)
	wantRules(t, passedOn, rule.UnissuedClaim, `caller.claims.preferred_username == "a"`)
}

func TestAnExchangeOfTheLoginServersTokensIsFlagged(t *testing.T) {
	t.Parallel()
	const (
		form = "auth: {issuers: [%s], grants: []}\n%s\nservices: {crm: {type: http, url: https://crm.example.com, " +
			"credentials: {me: {token_exchange: {token_url: https://id.example.com/token, id: c, secret: {env: S}}}}, read: {me: {does: Read., credential: me, http: {path: /}}}}}"
		direct  = "{url: https://id.example.com}"
		section = "login: {url: https://example.com/login, redis: {env: R}, secret: {env: S}, provider: {url: https://id.example.com, client: {id: c}}}"
	)
	for _, c := range []struct{ issuers, login, want string }{{"", section, "warning"}, {direct, section, "unchecked"}, {direct, "", ""}} {
		r, got := check(t, fmt.Sprintf(form, c.issuers, c.login)), ""
		for _, f := range r.Findings() {
			if f.Rule == rule.ExchangedLogin {
				got += string(f.Level)
			}
		}
		if got != c.want || r.Catalog == nil {
			t.Errorf("%+v: got %v", c, r.Findings())
		}
	}
}

func TestNotesPointAtTheirLines(t *testing.T) {
	t.Parallel()
	const tags = "args: {tags: {type: array}, filter: {type: object, properties: {tags: {type: array}}}}, "
	for keys, want := range map[string]string{
		`http: {path: /a, headers: {Sudo: "${caller.email}"}}`:                                rule.NeededValue,
		`steps: [{http: {path: /a}}, {http: {path: /b, query: {a: "${steps.last.body.a}"}}}]`: rule.NeededValue,
		`http: {path: "/${caller.subject}", query: {a: "${caller.?email.orValue(null)}"}}`:    "",
		`http: {path: /a}, if_none: "${caller.email}"`:                                        "",
		tags + `http: {path: /a, query: {a: {b: "${args.tags}"}}}`:                            rule.NumberedList,
		tags + `http: {path: /a, query: {a: "${args.filter}"}}`:                               rule.NumberedList,
		tags + `http: {path: /a, query: {a: "${args.tags}", b: [1], c: {d: tags}}}`:           "",
	} {
		r := check(t, fmt.Sprintf(onAPI, keys))
		if got := strings.Join(rulesOf(finding.Of(finding.Unchecked, r.Findings())), " "); got != want || r.Catalog == nil {
			t.Errorf("%s: got %v, want [%s]", keys, r.Findings(), want)
		}
	}
}
