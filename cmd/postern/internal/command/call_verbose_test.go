package command_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

const cardTools = `services:
  bank:
    type: http
    url: {env: BANK_URL}
    headers: {Tenant-Key: {env: TENANT_KEY}, Version: "3"}
    credentials: {payer: {query: {name: key, value: {env: BANK_KEY}}}}
    write:
      pay:
        does: Pay by card.
        credential: payer
        args: {cents: {type: integer}, card: {type: string, sensitive: true}, memo: {type: [string, "null"], optional: true}}
        allow: [{if: args.cents < 1000, else: Too much.}]
        budget: [{calls: 1, per: 1h}]
        rate_limit: {calls: 5, per: 1h}
        approval: {when: args.cents > 500, by: '"finance" in approver.groups', summary: Pay.}
        steps:
          - {id: account, http: {path: /account}}
          - {id: paid, http: {method: POST, path: "/accounts/${steps.account.body.id}/payments", query: {card: "${args.card}"}, json: "${args}"}}
          - {http: {method: POST, path: "/payments/${steps.paid.body.id}/capture"}}
        returns: {fields: [id, pin], sensitive: [pin]}
`

const cardSecrets = "hook-path-7f3a tenant-key-91bc bank-key-55d0 4242+4242 4242%2B4242 pin-8841-x session-3c9e"

// newBank repeats each request in its reply, and counts those that would change something.
func newBank(t *testing.T) *atomic.Int64 {
	var posts atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		if r.Method == http.MethodPost {
			posts.Add(1)
		}
		if strings.Contains(string(body), "refuse") {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
		w.Header().Set("Set-Cookie", "s=session-3c9e")
		fmt.Fprintf(w, `{"id":7,"pin":"pin-8841-x","why":"the memo is odd","got":%q}`, r.URL.RawQuery+r.Header.Get("Tenant-Key")+string(body))
	}))
	t.Cleanup(api.Close)
	t.Setenv("BANK_URL", api.URL+"/hook-path-7f3a")
	t.Setenv("TENANT_KEY", "tenant-key-91bc")
	t.Setenv("BANK_KEY", "bank-key-55d0")
	write(t, "postern.yaml", cardTools)
	return &posts
}

func wantNoCardSecret(t *testing.T, shown string) {
	t.Helper()
	for secret := range strings.FieldsSeq(cardSecrets) {
		if strings.Contains(shown, secret) {
			t.Errorf("%s is shown in:\n%s", secret, shown)
		}
	}
}

func TestVerboseShowsWhyABackendRefusedAndNoSecret(t *testing.T) {
	newSandbox(t)
	newBank(t)
	_, shown := run(t, 1, "call", "bank_pay", "cents=1", "card=4242+4242", "memo=refuse", "--verbose")
	wantText(t, shown, "Step 1 asks bank.payer", "/[redacted]/accounts/7/payments?card=[redacted]", `"Version": "3"`, `"memo": "refuse"`, `"status": 422`, "the memo is odd")
	wantNoCardSecret(t, shown)
	_, shown = run(t, 0, "call", "bank_pay", "cents=2", "card=4242+4242", "-v")
	wantText(t, shown, "/payments/7/capture")
	wantNoCardSecret(t, shown)
}

func TestADryRunSendsSpendsAndAsksNothing(t *testing.T) {
	newSandbox(t)
	posts := newBank(t)
	pay := func(status int, more ...string) string {
		shown, _ := run(t, status, append([]string{"call", "bank_pay", "card=4242+4242", "memo:=null", "--json"}, more...)...)
		return shown
	}
	for range 2 {
		shown := pay(0, "cents=600", "--dry-run")
		wantText(t, shown, `"status":"dry_run"`, `"budget":"passed"`, `"approval":"would wait for 1 to approve"`,
			`/accounts/7/payments`, `"memo":null`, `"as_written":{"http":{"method":"POST","path":"/payments/${steps.paid.body.id}/capture"`)
		wantNoCardSecret(t, shown)
	}
	wantText(t, pay(1, "cents=1000", "--dry-run"), "Too much.")
	wantText(t, pay(1, "--dry-run"), "invalid_arguments")
	if records, _ := run(t, 0, "audit", "export"); posts.Load() != 0 || strings.Contains(records, `"event"`) {
		t.Fatalf("%d requests were sent, and the chain has:\n%s", posts.Load(), records)
	}

	pay(0, "cents=5", "idempotency_key=k")
	wantText(t, pay(0, "cents=5", "idempotency_key=k", "--dry-run"), `"retry_of":"op_`)
	wantText(t, pay(1, "cents=5", "--dry-run"), "duplicate_suspected")
	wantText(t, pay(1, "cents=6", "--dry-run"), "over_budget")
	if posts.Load() != 2 {
		t.Errorf("%d requests were sent, want the real call's two", posts.Load())
	}
}

func TestASensitiveValueIsHiddenInWhateverFormItIsSent(t *testing.T) {
	const tools = `services:
  vault:
    type: http
    url: {env: VAULT_URL}
    credentials: {keeper: {bearer: {env: VAULT_KEY}}}
    write:
      keep:
        does: Keep a key.
        credential: keeper
        args: {key: {type: string, sensitive: true}}
        preview: {http: {path: /old}, fields: [pin], sensitive: [pin]}
        http: {method: POST, path: /keys, BODY}
`
	const plain, encoded = "hunter-two-9", "aHVudGVyLXR3by05"
	for name, c := range map[string]struct{ body, key, hidden string }{
		"a file of JSON":  {`body: "${args.key}"`, `{ "private": "` + plain + `" }`, plain},
		"a decoded file":  {`multipart: {file: {content: "${args.key}", encoding: base64}}`, encoded, plain},
		"a binary file":   {`body: {content: "${args.key}", encoding: base64}`, "/+7dzLuqmYg=", "ffeeddccbbaa9988"},
		"encoded by hand": {`json: {key: "${base64.encode(bytes(args.key))}"}`, plain, encoded},
	} {
		t.Run(name, func(t *testing.T) {
			newSandbox(t)
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprintf(w, `{"pin":"pin-8841-x","at":%q,"got":%q}`, r.URL.Path, strings.ToValidUTF8(string(must(io.ReadAll(r.Body))), ""))
			}))
			t.Cleanup(api.Close)
			t.Setenv("VAULT_URL", api.URL+"/hook-path-7f3a")
			t.Setenv("VAULT_KEY", "bank-key-55d0")
			write(t, "postern.yaml", strings.Replace(tools, "BODY", c.body, 1))
			planned, _ := run(t, 0, "call", "vault_keep", "key="+c.key, "--dry-run")
			_, sent := run(t, 0, "call", "vault_keep", "key="+c.key, "--verbose")
			for _, shown := range []string{planned, sent} {
				wantText(t, shown, "/keys", `"body"`)
				if wantNoCardSecret(t, shown); strings.Contains(shown, c.hidden) {
					t.Errorf("%s is shown in:\n%s", c.hidden, shown)
				}
			}
		})
	}
}
