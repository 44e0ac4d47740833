package imports

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// importedUpstream is an import, served by both servers.
type importedUpstream struct {
	// clients are by side, and may call every tool.
	clients map[string]harness.Client
	// tools are by side, as both TypeScript clients list them.
	tools map[string][]harness.JSON
}

// importUpstream imports all of an upstream as the service `up`.
func importUpstream(t *testing.T, args ...string) importedUpstream {
	t.Helper()
	return importEdited(t, strings.NewReplacer(), args...)
}

func importEdited(t *testing.T, edit *strings.Replacer, args ...string) importedUpstream {
	t.Helper()
	postern := func(flag string) string {
		cmd := exec.Command(harness.Binary(t, "postern"), slices.Concat([]string{"import", "mcp", "--service", "up", flag}, args)...)
		cmd.Env = []string{"TOKEN=importers-token"}
		return harness.Run(t, cmd).Succeeded(t)
	}
	d := harness.Deploy(t, harness.Options{})
	d.WriteFile(t, "services.yaml", edit.Replace(postern("--all")))
	d.Postern(t, "check").Succeeded(t)

	who := harness.Identity{Subject: "author", Scopes: []string{"up:read"}}
	for _, entry := range harness.JSON(postern("--json")).Get("tools").List() {
		if entry.Get("side").Text() == "write" {
			who.Scopes = append(who.Scopes, "up:"+entry.Get("name").Text())
		}
	}
	imported := importedUpstream{clients: map[string]harness.Client{}, tools: map[string][]harness.JSON{}}
	for side, role := range map[string]*harness.Role{"read": d.Read, "write": d.Write} {
		role.Env = append(role.Env, "UP_"+strings.ToUpper(side)+"_TOKEN=token-to-"+side)
		client := role.Start(t).As(t, who)
		script := harness.Script{URL: client.URL, Token: client.Token, Calls: []harness.Call{}}
		older, newer := harness.TypeScript1.Run(t, script).Tools, harness.TypeScript2.Run(t, script).Tools
		if !slices.Equal(older.Column("name"), newer.Column("name")) {
			t.Fatalf("one client lists %v, and the other %v", older.Column("name"), newer.Column("name"))
		}
		imported.clients[side] = client
		imported.tools[side] = slices.DeleteFunc(newer.List(), func(tool harness.JSON) bool { return tool.Get("name") == `"postern_get_operation"` })
	}
	return imported
}

func decodedJSON(t *testing.T, text []byte) any {
	t.Helper()
	v, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	harness.Must(t, err)
	return v
}

func TestEveryGitHubToolImportsAndIsCalled(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(testbed.PublicData(t, "mcp-tools/github"), "*.snap"))
	harness.Must(t, err)
	definitions, list := map[string]harness.JSON{}, []string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		harness.Must(t, err)
		definitions[harness.JSON(text).Get("name").Text()], list = harness.JSON(text), append(list, string(text))
	}
	server := upstreamtest.Start(t, upstreamtest.Sessions)
	server.On("tools/list", upstreamtest.Answer(`{"tools":[`+strings.Join(list, ",")+`]}`))
	imported := importUpstream(t, server.URL, "--token-env", "TOKEN")
	if got := len(imported.tools["read"]) + len(imported.tools["write"]); got != 117 {
		t.Fatalf("the clients list %d tools, want 117", got)
	}

	for side, tools := range imported.tools {
		for _, tool := range tools {
			name := strings.TrimPrefix(tool.Get("name").Text(), "up_")
			if reads := definitions[name].Get("annotations.readOnlyHint") == "true"; reads != (side == "read") {
				t.Errorf("%s is under %s", name, side)
			}
			compiler := jsonschema.NewCompiler()
			own := decodedJSON(t, []byte(definitions[name].Get("inputSchema")))
			harness.Must(t, compiler.AddResource("urn:own", own))
			validator, err := compiler.Compile("urn:own")
			harness.Must(t, err)

			published := decodedJSON(t, []byte(tool.Get("inputSchema"))).(jsonObject)
			for _, added := range map[string][]string{"read": {"cursor"}, "write": {"idempotency_key", "repeat_of", "after"}}[side] {
				delete(published["properties"].(jsonObject), added)
			}
			// The counts differ, so that the second write is no duplicate of the first.
			for _, s := range []*sampler{{}, {all: true, count: 500}} {
				sent := s.sample(published).(jsonObject)
				arguments, err := json.Marshal(sent)
				harness.Must(t, err)
				before := len(server.Received("tools/call"))
				imported.clients[side].Call("up_"+name, harness.JSON(arguments)).Result(t)
				calls := server.Received("tools/call")[before:]
				if len(calls) != 1 || calls[0].Params.Name != name || calls[0].Header.Get("Authorization") != "Bearer token-to-"+side {
					t.Fatalf("%s: the upstream got %+v", name, calls)
				}
				got := decodedJSON(t, calls[0].Params.Arguments)
				if err := validator.Validate(got); err != nil || !reflect.DeepEqual(got, any(sent)) {
					t.Errorf("%s: sent %v, and the upstream got %v: %v", name, sent, got, err)
				}
				if all, _ := own.(jsonObject)["properties"].(jsonObject); s.all && len(sent) != len(all) {
					t.Errorf("%s: got %d arguments, want %d", name, len(sent), len(all))
				}
			}
		}
	}
}

func TestAwkwardToolsLoadAndKeepTheirOwnNames(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 64)
	server := upstreamtest.Start(t, upstreamtest.Modern)
	server.On("tools/list", upstreamtest.Answer(`{"tools":[
		{"name":"a:b.c","annotations":{"readOnlyHint":true},"outputSchema":{},"inputSchema":{"type":"object","properties":{
			"limit":{"type":["integer","null"]},"tags[]":{"type":"array"},"in":true,"dry-run":{"type":"boolean"}}}},
		{"name":"`+long+`","inputSchema":{"oneOf":[{"required":["after"]},{"required":["team"]}]}}]}`))
	imported := importUpstream(t, server.URL)
	call := func(side string, arguments harness.JSON) harness.Reply {
		return imported.clients[side].Call(imported.tools[side][0].Get("name").Text(), arguments)
	}

	call("read", `{"upstream_limit":null,"tags":[1],"in":"${x}","dry-run":true}`).Result(t)
	call("write", `{"input":{"after":1,"team":2}}`).Error(t, "invalid_arguments")
	call("write", `{"input":{"after":1}}`).Result(t)
	var got []string
	for _, request := range server.Received("tools/call") {
		got = append(got, request.Params.Name+" "+string(request.Params.Arguments))
	}
	if want := []string{`a:b.c {"limit":null,"tags[]":[1],"in":"${x}","dry-run":true}`, long + ` {"after":1}`}; !slices.Equal(got, want) {
		t.Errorf("the upstream got %q, want %q", got, want)
	}
}

func TestACommandImports(t *testing.T) {
	t.Parallel()
	imported := importUpstream(t, append([]string{"--"}, harness.EverythingCommand(t, "stdio")...)...)
	imported.clients["read"].Call("up_echo", `{"message":"hello"}`).Result(t).Want(t, "text", `"Echo: hello"`)
}
