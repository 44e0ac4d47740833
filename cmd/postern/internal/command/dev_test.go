package command_test

import (
	"database/sql"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const addNote = `{"text": "once", "idempotency_key": "first"}`

func newNotes(t *testing.T, catalog string) *sql.DB {
	write(t, "postern.yaml", catalog)
	db := openDatabase(t, "notes.db")
	must(db.Exec("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT)"))
	return db
}

func startDev(t *testing.T, args ...string) (stack *dev.Stack, stop func()) {
	t.Helper()
	output, stop := serveUntil(t, "{", append([]string{"dev", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(output), &stack); err != nil {
		t.Fatal(err)
	}
	return stack, stop
}

func connect(t *testing.T, server *dev.Endpoint) *client.Client {
	t.Helper()
	c := must(client.NewStreamableHttpClient(server.URL, transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + server.Token})))
	t.Cleanup(func() { _ = c.Close() })
	if err := c.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "test", Version: "1"}}}); err != nil {
		t.Fatal(err)
	}
	return c
}

// call returns the text of a tool's answer.
func call(t *testing.T, server *dev.Endpoint, name, arguments string) string {
	t.Helper()
	result, err := connect(t, server).CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)}})
	if err != nil {
		t.Fatal(err)
	}
	return mcp.GetTextFromContent(result.Content[0])
}

func TestDevRepeatsNothingAfterARestart(t *testing.T) {
	box := newSandbox(t)
	db := newNotes(t, bothTools)
	first, stop := startDev(t, "--listen", testbed.FreeAddr(t))
	wantText(t, call(t, first.Write, "notes_add_note", addNote), `"deduplicated":false`)
	stop()
	wantFiles(t, box.work, "notes.db", "postern.yaml")

	// Another port, another working folder, and another name for the catalog.
	t.Chdir(box.temp)
	if err := os.Symlink(box.work, "link"); err != nil {
		t.Fatal(err)
	}
	second, stop := startDev(t, "-c", "link/postern.yaml", "--listen", testbed.FreeAddr(t))
	if second.Write.URL == first.Write.URL {
		t.Fatal("the second run has the port of the first")
	}
	wantText(t, call(t, second.Write, "notes_add_note", addNote), `"deduplicated":true`)
	wantText(t, call(t, second.Write, "notes_add_note", `{"text": "once"}`), "duplicate_suspected")
	wantText(t, call(t, second.Read, "notes_list_notes", "{}"), `"total":1`)
	stop()
	wantCount(t, db, "notes", 1)

	got, _ := run(t, 0, "audit", "verify", "-c", filepath.Join(box.work, "postern.yaml"), "--key", first.AuditKey)
	wantText(t, got, "Verified")
}

func TestDevTokensSurviveARestartAndANewScope(t *testing.T) {
	newSandbox(t)
	newNotes(t, readTool)
	address := testbed.FreeAddr(t)
	first, stop := startDev(t, "--listen", address)
	stop()
	if conn, err := net.Dial("tcp", address); err == nil {
		conn.Close()
		t.Error("dev still listens after it stopped")
	}
	write(t, "postern.yaml", readTool+"        scope: a-new-scope\n")
	startDev(t, "--listen", address)
	wantText(t, call(t, first.Read, "notes_list_notes", "{}"), `"total":0`)
	if first.Write != nil {
		t.Errorf("got the write server %s, want none without write tools", first.Write.URL)
	}
}

func TestEachCatalogHasItsOwnState(t *testing.T) {
	newSandbox(t)
	db := newNotes(t, bothTools)
	write(t, "other.yaml", bothTools)
	for _, file := range []string{"postern.yaml", "other.yaml"} {
		stack, stop := startDev(t, "-c", file, anyPort)
		call(t, stack.Write, "notes_add_note", addNote)
		stop()
	}
	wantCount(t, db, "notes", 2)
}

func TestDevUsesTheWriteSectionButNotItsLogin(t *testing.T) {
	newSandbox(t)
	redis := miniredis.RunT(t)
	newNotes(t, bothTools+issuerSection+grantNothing+`write:
  url: https://mcp.test/elsewhere
  redis: redis://`+redis.Addr()+`
  secret: {file: keys/secret}
  audit: {store: "sqlite:own.db", signing_key: {file: keys/audit.pem}}
`)
	run(t, 0, "keygen", "keys")
	stack, stop := startDev(t, anyPort)
	commandsAtStart := redis.CommandCount()
	wantText(t, call(t, stack.Write, "notes_add_note", addNote), `"status":"succeeded"`)
	stop()
	wantText(t, string(must(json.Marshal(stack.Notes))), "grants are not used", "write section")
	if redis.CommandCount() == commandsAtStart {
		t.Error("the write did not use the catalog's Redis")
	}
	wantCount(t, openDatabase(t, "own.db"), "postern_audit WHERE event = 'intent'", 1)
	run(t, 0, "audit", "verify", "--key", "keys/audit.pub")
}

func TestDevPublishesMetadataAndKeys(t *testing.T) {
	newSandbox(t)
	newNotes(t, bothTools)
	stack, _ := startDev(t, anyPort)
	for path, want := range map[string]int{
		"/.well-known/oauth-protected-resource/read/mcp":  http.StatusOK,
		"/.well-known/oauth-protected-resource/write/mcp": http.StatusOK,
		"/login/keys": http.StatusOK,
		"/":           http.StatusNotFound,
	} {
		reply, err := http.Get("http://" + must(url.Parse(stack.Read.URL)).Host + path)
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
		if reply.StatusCode != want {
			t.Errorf("%s: got status %d, want %d", path, reply.StatusCode, want)
		}
	}
}

func TestDevServesAPromptUnderItsOwnScope(t *testing.T) {
	newSandbox(t)
	write(t, "postern.yaml", `services:
  desk:
    type: files
    credentials: {here: {root: .}}
    prompts: {greet: {description: Greet., text: Say hello., scope: manners}}`)
	stack, stop := startDev(t, anyPort)
	defer stop()
	result := must(connect(t, stack.Read).GetPrompt(t.Context(), mcp.GetPromptRequest{Params: mcp.GetPromptParams{Name: "desk_greet"}}))
	wantText(t, mcp.GetTextFromContent(result.Messages[0].Content), "Say hello.")
}
