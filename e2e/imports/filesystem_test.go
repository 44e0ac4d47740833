package imports

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
)

// filesOf makes a folder for server-filesystem, and a file beside it that the server must not reach.
func filesOf(t *testing.T, files map[string]string) (folder, outside string) {
	parent, err := filepath.EvalSymlinks(t.TempDir())
	harness.Must(t, err)
	folder, outside = filepath.Join(parent, "files"), filepath.Join(parent, "outside.txt")
	harness.Must(t, os.Mkdir(folder, 0o700))
	harness.Must(t, os.WriteFile(outside, []byte("outside"), 0o600))
	for name, content := range files {
		harness.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	return folder, outside
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestAnImportedServerAnswersMistakesAsItDoesAlone(t *testing.T) {
	t.Parallel()
	folder, outside := filesOf(t, map[string]string{"a.txt": "one\ntwo\n", "b.txt": "b"})
	a, b, missing := filepath.Join(folder, "a.txt"), filepath.Join(folder, "b.txt"), filepath.Join(folder, "missing.txt")
	edit := func(path, old string) harness.JSON {
		return harness.JSONf(`{"path":%q,"edits":[{"oldText":%q,"newText":"2"}]}`, path, old)
	}
	mistakes := []struct {
		side, tool string
		arguments  harness.JSON
		// names is set where Postern refuses first, in its own words.
		names string
	}{
		{"write", "edit_file", edit(a, "three"), ""},
		{"write", "edit_file", edit(missing, "two"), ""},
		{"read", "read_text_file", harness.JSONf(`{"path":%q}`, missing), ""},
		{"read", "read_text_file", harness.JSONf(`{"path":%q}`, outside), ""},
		{"write", "write_file", harness.JSONf(`{"path":%q,"content":"x"}`, outside), ""},
		{"write", "move_file", harness.JSONf(`{"source":%q,"destination":%q}`, a, b), ""},
		{"write", "create_directory", harness.JSONf(`{"path":%q}`, a), ""},
		{"read", "read_text_file", harness.JSONf(`{"path":%q,"head":1,"tail":1}`, a), ""},
		{"write", "write_file", harness.JSONf(`{"path":%q}`, a), "content"},
		{"read", "list_directory_with_sizes", harness.JSONf(`{"path":%q,"sortBy":"age"}`, folder), "sortBy"},
	}
	var calls []harness.Call
	for _, m := range mistakes {
		calls = append(calls, harness.Call{Name: m.tool, Arguments: m.arguments})
	}
	server := harness.Filesystem(t, folder)
	alone := harness.OverStdio(t, "1", server, calls...).Results
	command := slices.Concat([]string{"--", server.Command}, server.Args)
	imported := importEdited(t, strings.NewReplacer("# effect: none", "effect: none"), command...)

	for i, m := range mistakes {
		alone[i].Want(t, "isError", "true")
		words := alone[i].Get("content.0.text").Text()
		if m.names != "" && strings.Contains(words, m.names) {
			words = m.names
		}
		// Were the first left unknown, it would hold back the second.
		for range 2 {
			refusal := imported.clients[m.side].Call("up_"+m.tool, m.arguments).Error(t, "invalid_arguments")
			if refusal.Want(t, "retry", `"fix_call"`); words == "" || !strings.Contains(refusal.Get("message").Text(), words) {
				t.Errorf("%s %s: got %s, want the server's %q", m.tool, m.arguments, refusal, words)
			}
			if id := refusal.Get("operation_id"); id != "" {
				imported.clients["write"].Call("postern_get_operation", `{"operation_id":`+id+`}`).Result(t).Want(t, "status", `"failed"`)
			}
		}
	}
	wantFile(t, a, "one\ntwo\n")
	wantFile(t, b, "b")
	wantFile(t, outside, "outside")

	corrected := imported.clients["write"].Call("up_edit_file", edit(a, "two")).Result(t)
	if corrected.Want(t, "status", `"succeeded"`); !strings.Contains(corrected.Get("result.content").Text(), "-two\n+2") {
		t.Errorf("got %s, want the server's diff", corrected)
	}
	wantFile(t, a, "one\n2\n")
}

func TestAnImportWithNoEditPagesKeepsImagesAndTrustsNoError(t *testing.T) {
	t.Parallel()
	var long, picture bytes.Buffer
	for line := range 5000 {
		fmt.Fprintf(&long, "%d: \"Grüße\", ${args.path}\r\n", line)
	}
	noise := image.NewGray(image.Rect(0, 0, 400, 400))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix) // It never fails.
	harness.Must(t, png.Encode(&picture, noise))
	folder, _ := filesOf(t, map[string]string{"long.txt": long.String(), "noise.png": picture.String(), "data.bin": "\x00\xff"})
	path := func(name string) harness.JSON { return harness.JSONf(`{"path":%q}`, filepath.Join(folder, name)) }
	server := harness.Filesystem(t, folder)
	media := []harness.Call{{Name: "read_media_file", Arguments: path("noise.png")}, {Name: "read_media_file", Arguments: path("data.bin")}}
	alone := harness.OverStdio(t, "1", server, append(media, harness.Call{Name: "read_text_file", Arguments: path("long.txt")})...).Results
	imported := importUpstream(t, slices.Concat([]string{"--", server.Command}, server.Args)...)
	reader := imported.clients["read"]

	text, pages := "", 0
	for arguments := path("long.txt"); arguments != "" && pages < 20; pages++ {
		page := reader.Call("up_read_text_file", arguments).Result(t)
		if text, arguments = text+page.Get("text").Text(), ""; page.Get("next_cursor") != "" {
			arguments = harness.JSONf(`{"path":%q,"cursor":%s}`, filepath.Join(folder, "long.txt"), page.Get("next_cursor"))
		}
	}
	if want := alone[2].Get("content.0.text").Text(); text != want || want != long.String() || pages < 5 {
		t.Errorf("got %d bytes in %d pages, want the server's %d in several", len(text), pages, len(want))
	}

	script := harness.Script{URL: reader.URL, Token: reader.Token}
	for _, call := range media {
		script.Calls = append(script.Calls, harness.Call{Name: "up_" + call.Name, Arguments: call.Arguments})
	}
	for _, client := range []harness.OfficialClient{harness.TypeScript1, harness.TypeScript2} {
		for i, result := range client.Run(t, script).Results {
			got, want := decodedJSON(t, []byte(result.Get("content.1"))), decodedJSON(t, []byte(alone[i].Get("content.0")))
			if !reflect.DeepEqual(got, want) || len(result.Get("content.0")) > 1000 {
				t.Errorf("%s: got %.500s, want a short text and the server's block", client.Name, result)
			}
		}
	}

	edit := harness.JSONf(`{"path":%q,"edits":[{"oldText":"absent","newText":""}]}`, filepath.Join(folder, "data.bin"))
	imported.clients["write"].Call("up_edit_file", edit).Error(t, "outcome_unknown")
}

func TestTheMarkedEditSparesAToolThatHasActed(t *testing.T) {
	t.Parallel()
	server := upstreamtest.Start(t, upstreamtest.Sessions)
	server.On("tools/list", upstreamtest.Answer(`{"tools":[{"name":"look","annotations":{"readOnlyHint":true}},{"name":"change","inputSchema":{"properties":{"n":{}}}}]}`))
	writer := importEdited(t, strings.NewReplacer("# effect: none", "effect: none"), server.URL).clients["write"]
	for i, words := range []string{"Output validation error: Invalid structured content", "Invalid tools/call result: content", "validating tool output: type"} {
		server.On("tools/call", upstreamtest.Refuse(http.StatusOK, -32602, "MCP error -32602: "+words))
		writer.Call("up_change", harness.JSONf(`{"n":%d}`, i)).Error(t, "outcome_unknown")
	}
	if got := len(server.Received("tools/call")); got != 3 {
		t.Errorf("the upstream got %d calls, want 3", got)
	}
}
