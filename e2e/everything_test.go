package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// everythingService takes the service's name, and its `url` or `command`.
const everythingService = `
  %s:
    description: The reference server.
    type: mcp
    %s
    credentials:
      anyone: {none: true}
    defaults:
      read: {does: Read it., use_when: Asked to., credential: anyone, timeout: 60s, scope: up:read}
    read:
      echo:
        args: {text: {type: string, description: Any text.}}
        mcp: {tool: echo, args: {message: "${args.text}"}}
      weather:
        mcp: {tool: get-structured-content, args: {location: Chicago}}
        returns: {fields: [humidity]}
      resource: {mcp: {tool: get-resource-reference}}
      logo: {mcp: {tool: get-tiny-image}, returns: {kind: raw}}
      bad_sum: {mcp: {tool: get-sum, args: {a: one}}}
`

var upstreamUser = harness.Identity{Subject: "user", Scopes: []string{"up:read", "up:write"}}

func TestServerEverything(t *testing.T) {
	t.Parallel()
	addr := testbed.FreeAddr(t)
	harness.StartEverything(t, addr)
	command, err := json.Marshal(harness.EverythingCommand(t, "stdio"))
	harness.Must(t, err)
	services := "services:" + fmt.Sprintf(everythingService, "remote", "url: http://"+addr+"/mcp") +
		fmt.Sprintf(everythingService, "child", "command: "+string(command))
	read := harness.Deploy(t, harness.Options{Services: services}).Read.Start(t)
	client := read.As(t, upstreamUser)

	for _, service := range []string{"remote", "child"} {
		t.Run(service, func(t *testing.T) {
			client.Call(service+"_echo", `{"text":"a\nb ü"}`).Result(t).Want(t, "text", `"Echo: a\nb ü"`)
			if got := client.Call(service+"_weather", `{}`).Result(t); got != `{"humidity":82}` {
				t.Errorf("got %s, want the humidity alone", got)
			}
			wantText(t, client.Call(service+"_resource", `{}`).Result(t).Get("text").Text(), "Resource 1: This is a plaintext resource")
			wantNoText(t, string(client.Call(service+"_bad_sum", `{}`).Error(t, "rejected")), "get-sum", "number")
		})
	}
	for _, official := range officialClients {
		t.Run("an image through "+official.Name, func(t *testing.T) {
			calls := []harness.Call{{Name: "remote_logo", Arguments: `{}`}, {Name: "child_logo", Arguments: `{}`}}
			for _, result := range official.Run(t, harness.Script{URL: read.URL, Token: client.Token, Calls: calls}).Results {
				result.Want(t, "content.1.type", `"image"`)
				result.Want(t, "content.1.mimeType", `"image/png"`)
				wantText(t, result.Get("content.1.data").Text(), "iVBORw0KGgo")
			}
		})
	}
}

func TestAnUpstreamsOutageTouchesOnlyItsOwnTools(t *testing.T) {
	t.Parallel()
	steady, shaky := testbed.FreeAddr(t), testbed.FreeAddr(t)
	harness.StartEverything(t, steady)
	services := "services:" + fmt.Sprintf(everythingService, "steady", "url: http://"+steady+"/mcp") +
		fmt.Sprintf(everythingService, "shaky", "url: http://"+shaky+"/mcp")
	client := harness.Deploy(t, harness.Options{Services: services}).Read.Start(t).As(t, upstreamUser)
	wantOutage := func() {
		t.Helper()
		wantNoText(t, string(client.Call("shaky_weather", `{}`).Error(t, "unavailable")), shaky)
		client.Call("steady_weather", `{}`).Result(t).Want(t, "humidity", "82")
	}
	bringUp := func() *testbed.Process {
		t.Helper()
		process := harness.StartEverything(t, shaky)
		testbed.Eventually(t, "the tool to recover", func() bool { return client.Call("shaky_weather", `{}`).Code() == "" })
		client.Call("shaky_weather", `{}`).Result(t).Want(t, "humidity", "82")
		return process
	}

	wantOutage()
	bringUp().Kill(t)
	wantOutage()
	bringUp().Kill(t)

	// A restart that no call saw costs no call, although this server answers an unknown session with 400.
	harness.StartEverything(t, shaky)
	client.Call("shaky_weather", `{}`).Result(t).Want(t, "humidity", "82")
}
