package command_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

// echoTools has one tool that works, among others whose secrets are not set.
const echoTools = `auth:
  issuers: [{url: {env: POSTERN_TEST_UNSET}}]
  proof_key: {env: POSTERN_TEST_UNSET}
write:
  url: {env: POSTERN_TEST_UNSET}
  redis: {env: POSTERN_TEST_UNSET}
  secret: {env: POSTERN_TEST_UNSET}
  previous_secrets: [{env: POSTERN_TEST_UNSET}]
  notify: {env: POSTERN_TEST_UNSET}
  audit: {store: {env: POSTERN_TEST_UNSET}, signing_key: {env: POSTERN_TEST_UNSET}}
services:
  api:
    description: An API.
    type: http
    url: {env: ECHO_URL}
    credentials: {open: {none: true}, viewer: {bearer: {env: POSTERN_TEST_UNSET}}, editor: {bearer: {env: POSTERN_TEST_UNSET}}}
    read:
      echo:
        does: Repeat the arguments.
        credential: open
        args:
          text: {type: string, optional: true, description: Any text.}
          count: {type: integer, optional: true}
          flag: {type: boolean, optional: true}
          tags: {type: array, items: {type: string}, optional: true}
          either: {type: [string, integer], optional: true}
          colour: {enum: [red, green], optional: true}
        safe: true
        http: {method: POST, path: /echo, json: "${args}"}
      broken: {does: Fail., credential: open, http: {path: /broken}}
      private:
        does: Show what only staff may see.
        credential: viewer
        allow: [{if: '"staff" in caller.groups && caller.email == "a@example.com"'}]
        http: {path: /private}
    write:
      change: {does: Change it., credential: editor, http: {method: POST, path: /change}}
`

// newEcho returns the bodies that the API gets.
func newEcho(t *testing.T) <-chan string {
	bodies := make(chan string, 16)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/echo" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		body := must(io.ReadAll(r.Body))
		bodies <- string(body)
		_, _ = w.Write(body)
	}))
	t.Cleanup(api.Close)
	t.Setenv("ECHO_URL", api.URL)
	write(t, "postern.yaml", echoTools)
	return bodies
}

func TestCallReadsValuesByTheirType(t *testing.T) {
	newSandbox(t)
	bodies := newEcho(t)
	for line, want := range map[string]string{
		`text=007 count=9007199254740993 flag=true`: `{"text":"007","count":9007199254740993,"flag":true}`,
		`text=a=${b} tags=["x","1"] either=5`:       `{"text":"a=${b}","tags":["x","1"],"either":"5"}`,
		`text= either:=5`:                           `{"text":"","either":5}`,
	} {
		_, log := run(t, 0, append([]string{"call", "api_echo"}, strings.Fields(line)...)...)
		if got := <-bodies; got != want || log != "" {
			t.Errorf("%s: the API got %s, want %s; the log is %q", line, got, want, log)
		}
	}
	for flag, want := range map[string]string{"--json": "{\"text\":\"hi\"}\n", "--json=false": "{\n  \"text\": \"hi\"\n}\n"} {
		if got, _ := run(t, 0, "call", "api_echo", "text=hi", flag); got != want {
			t.Errorf("%s: got %q, want %q", flag, got, want)
		}
	}
}

func TestCallExplainsAFailure(t *testing.T) {
	newSandbox(t)
	newEcho(t)
	for _, test := range []struct {
		line   string
		status int
		want   string
	}{
		{"call", 2, "postern tools"},
		{"call api_echo hello", 2, "name=value"},
		{"call api_echo text=a text=b", 2, "twice"},
		{"call api_echo text:=hello", 2, "JSON"},
		{"call echo", 1, "did you mean api_echo?"},
		{"call api_echo count=many", 1, `"code": "invalid_arguments"`},
		{"call api_echo txet=a", 1, "txet"},
		{"call api_broken", 1, "Cause: step 1: GET 127.0.0.1"},
		{"call api_private", 1, "POSTERN_TEST_UNSET"},
	} {
		stdout, stderr := run(t, test.status, strings.Fields(test.line)...)
		wantText(t, stdout+stderr, test.want)
	}
}

// advised returns the name=value that a refusal says to add.
func advised(t *testing.T, name string, args ...string) string {
	t.Helper()
	_, notes := run(t, 1, args...)
	word := regexp.MustCompile(`Next: .* (` + name + `=\S+)\n`).FindStringSubmatch(notes)
	if word == nil {
		t.Fatalf("got no advice to add %s in:\n%s", name, notes)
	}
	return word[1]
}

func TestCallRepeatsNoWriteAcrossRuns(t *testing.T) {
	newSandbox(t)
	db := newNotes(t, bothTools)
	add := []string{"call", "notes_add_note", "text=milk", "--json"}
	for _, want := range []string{`"deduplicated":false`, `"deduplicated":true`} {
		got, _ := run(t, 0, append(add, "idempotency_key=k")...)
		wantText(t, got, want)
	}
	again := advised(t, "repeat_of", add...)
	wantCount(t, db, "notes", 1)
	run(t, 0, append(add, again)...)
	wantCount(t, db, "notes", 2)

	got, _ := run(t, 0, "call", "postern_get_operation", "idempotency_key=k")
	wantText(t, got, `"status": "succeeded"`)
	run(t, 1, "call", "postern_get_operation", "idempotency_key=k", "--subject", "another")
	got, _ = run(t, 0, "audit", "export")
	wantText(t, got, `"event":"replayed"`)
}

func TestCallAsksItsUser(t *testing.T) {
	newSandbox(t)
	db := newNotes(t, gatedNotes+"        confirm: user\n")
	add := []string{"call", "notes_add_note", "text=milk", "--subject=clerk", "--groups=staff"}
	for _, input := range []string{"", "\n", "no\n"} {
		got, notes := runWithInput(t, input, 1, add...)
		wantText(t, got, `"declined"`)
		wantText(t, notes, `- text: "milk"`)
	}
	wantCount(t, db, "notes", 0)
	runWithInput(t, "yes\n", 0, add...)
	wantCount(t, db, "notes", 1)
}

func TestTestAnswersForTheUser(t *testing.T) {
	newSandbox(t)
	db := newNotes(t, gatedNotes+`        confirm: user
tests:
  - name: answered
    as: {subject: clerk, groups: [staff]}
    calls:
      - {tool: notes_add_note, args: {text: milk}, user: decline, error: declined}
      - {tool: notes_add_note, args: {text: milk}, user: accept}
  - {name: unanswered, as: {subject: clerk, groups: [staff]}, calls: [{tool: notes_add_note, args: {text: tea}}]}
  - {name: unasked, calls: [{tool: notes_add_note, args: {text: tea}, user: accept, error: forbidden}]}
`)
	got, _ := run(t, 1, "test", "--writes")
	wantText(t, got, "1 passed", "the tool asks its user", "the user was not asked")
	wantCount(t, db, "notes", 1)
}

func TestCallPassesEachGateAcrossRuns(t *testing.T) {
	newSandbox(t)
	db := newNotes(t, readTool+`      sign_in:
        does: Prove who calls.
        credential: file
        sql: SELECT 7 AS id
        returns: {kind: one}
        proves: {name: identity, values: {id: steps.last.row.id}}
`+strings.TrimPrefix(gatedNotes, readTool)+`        requires: identity
        confirm: true
        approval: {by: '"leads" in approver.groups'}
`)
	as := []string{"--subject=clerk", "--groups=staff"}
	add := append([]string{"call", "notes_add_note", "text=milk"}, as...)
	_, notes := run(t, 1, add...)
	wantText(t, notes, "Next: call notes_sign_in")

	var signedIn struct{ Proof string }
	got, _ := run(t, 0, append([]string{"call", "notes_sign_in"}, as...)...)
	if err := json.Unmarshal([]byte(got), &signedIn); err != nil {
		t.Fatal(err)
	}
	add = append(add, "proof="+signedIn.Proof)
	add = append(add, advised(t, "confirmation", add...))
	got, notes = run(t, 1, add...)
	wantText(t, notes, "Next: start 'postern dev -c postern.yaml'")
	wantCount(t, db, "notes", 0)

	stack, stop := startDev(t, anyPort)
	_, request, _ := strings.Cut(linkIn(t, got), "/approvals")
	visit(stack.Pages + request).submit("name=lead&groups=leads").submit("decision=approve")
	stop()
	run(t, 0, add...)
	wantCount(t, db, "notes", 1)
}
