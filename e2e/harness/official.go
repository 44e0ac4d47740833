package harness

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Script is what an official client is to do: connect, list the tools, call some.
type Script struct {
	URL   string `json:"url"`
	Token string `json:"token,omitempty"`
	// User signs in through the authorization code flow, in place of Token.
	// Only the TypeScript clients can.
	User  string `json:"user,omitempty"`
	Calls []Call `json:"calls"`
	// Answers are the user's, to each question in turn. Only TypeScript2 can ask.
	Answers []JSON `json:"answers,omitempty"`
}

// Call is one call of a script.
type Call struct {
	Name      string `json:"name"`
	Arguments JSON   `json:"arguments"`
}

// Transcript is what the client's own API returned.
type Transcript struct {
	Revision string `json:"revision"`
	Tools    JSON   `json:"tools"`
	Results  []JSON `json:"results"`
	// Questions are what the user was asked.
	Questions []string `json:"questions"`
}

// OfficialClient is a client from the protocol's maintainers.
type OfficialClient struct {
	Name string
	// Revision is the one that it should agree on.
	Revision string
	Run      func(testing.TB, Script) Transcript
}

// The official clients.
var (
	TypeScript1 = OfficialClient{"typescript-1", Revision2025, typeScript("1")}
	TypeScript2 = OfficialClient{"typescript-2", Revision2026, typeScript("2")}
	GoSDK       = OfficialClient{"go", Revision2026, goSDK}
)

func typeScript(major string) func(testing.TB, Script) Transcript {
	return func(t testing.TB, script Script) Transcript {
		t.Helper()
		cmd := node(t, "client.ts", major)
		cmd.Stdin = strings.NewReader(encode(t, script))
		var transcript Transcript
		Must(t, json.Unmarshal([]byte(Run(t, cmd).Succeeded(t)), &transcript))
		return transcript
	}
}

func goSDK(t testing.TB, script Script) Transcript {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "postern-e2e", Version: "1"}, nil)
	transport := &mcp.StreamableClientTransport{Endpoint: script.URL, HTTPClient: &http.Client{Transport: bearer(script.Token)}}
	session, err := client.Connect(t.Context(), transport, nil)
	Must(t, err)
	defer session.Close()

	list, err := session.ListTools(t.Context(), nil)
	Must(t, err)
	transcript := Transcript{Revision: session.InitializeResult().ProtocolVersion, Tools: JSON(encode(t, list.Tools))}
	for _, call := range script.Calls {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: call.Name, Arguments: call.Arguments})
		Must(t, err)
		transcript.Results = append(transcript.Results, JSON(encode(t, result)))
	}
	return transcript
}

// bearer is a transport that presents a token.
type bearer string

func (token bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(request)
}
