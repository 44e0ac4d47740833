package harness

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Request is one request about resources or prompts.
type Request struct {
	Method string `json:"method"`
	Params JSON   `json:"params,omitempty"`
}

// Browse sends the requests through the client's own API. In the transcript, an
// error that the client gave stands as {"error": {"code", "message"}}.
func (c OfficialClient) Browse(t testing.TB, url, token string, requests ...Request) Transcript {
	t.Helper()
	major, isTypeScript := strings.CutPrefix(c.Name, "typescript-")
	if !isTypeScript {
		return browseInGo(t, url, token, requests)
	}
	cmd := node(t, "browse.ts", major)
	cmd.Stdin = strings.NewReader(encode(t, object{"url": url, "token": token, "requests": requests}))
	var transcript Transcript
	Must(t, json.Unmarshal([]byte(Run(t, cmd).Succeeded(t)), &transcript))
	return transcript
}

func browseInGo(t testing.TB, url, token string, requests []Request) Transcript {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "postern-e2e", Version: "1"}, nil)
	session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}}, nil)
	Must(t, err)
	defer session.Close()

	methods := map[string]func(JSON) JSON{
		"resources/list":           overJSON(t, session.ListResources),
		"resources/templates/list": overJSON(t, session.ListResourceTemplates),
		"resources/read":           overJSON(t, session.ReadResource),
		"prompts/list":             overJSON(t, session.ListPrompts),
		"prompts/get":              overJSON(t, session.GetPrompt),
		"completion/complete":      overJSON(t, session.Complete),
	}
	transcript := Transcript{Revision: session.InitializeResult().ProtocolVersion}
	for _, request := range requests {
		transcript.Results = append(transcript.Results, methods[request.Method](request.Params))
	}
	return transcript
}

// overJSON lets a typed method of the Go client take and give JSON.
func overJSON[P, R any](t testing.TB, method func(context.Context, *P) (*R, error)) func(JSON) JSON {
	return func(text JSON) JSON {
		var params P
		if text != "" {
			Must(t, json.Unmarshal([]byte(text), &params))
		}
		result, err := method(t.Context(), &params)
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
			return JSON(encode(t, object{"error": refusal}))
		}
		Must(t, err)
		return JSON(encode(t, result))
	}
}
