package rig

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/value"
)

// Client sends MCP requests straight to a server's handler. It is safe for concurrent use.
type Client struct {
	Token   string
	handler http.Handler
	url     string
}

// Client signs in as the grant says. Its Audience picks the server's URL.
func (r *Rig) Client(t testing.TB, handler http.Handler, grant login.Grant) *Client {
	t.Helper()
	token, err := r.issuer.Issue(grant)
	must(t, err)
	return &Client{Token: token, handler: handler, url: grant.Audience}
}

// Request sends one JSON-RPC request of revision 2025-11-25.
func (c *Client) Request(ctx context.Context, method, params string) *httptest.ResponseRecorder {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, c.url, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("Mcp-Protocol-Version", "2025-11-25")
	response := httptest.NewRecorder()
	c.handler.ServeHTTP(response, request)
	return response
}

// Call calls a tool with JSON arguments.
func (c *Client) Call(ctx context.Context, tool, arguments string) Answer {
	response := c.Request(ctx, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
	var reply struct {
		Result struct {
			Content []struct {
				Text string `json:"text"`
			} `json:"content"`
		} `json:"result"`
	}
	if json.Unmarshal(response.Body.Bytes(), &reply, value.Lenient) != nil || len(reply.Result.Content) == 0 {
		return Answer{HTTPStatus: response.Code, Text: response.Body.String()}
	}
	return Answer{HTTPStatus: response.Code, Text: reply.Result.Content[0].Text}
}

// Answer is a tool's result or error. If there is neither, Text is the HTTP body.
type Answer struct {
	HTTPStatus int
	Text       string
}

// Get returns what lies at a dotted path, such as items.0.id: a string as it
// is, anything else as JSON, and "" if it is absent.
func (a Answer) Get(path string) string {
	v, _ := value.ParseReply([]byte(a.Text), value.DefaultLimits())
	for name := range strings.SplitSeq(path, ".") {
		switch container := v.(type) {
		case value.Object:
			v = container.Get(name)
		case value.List:
			i, err := strconv.Atoi(name)
			if err != nil || i >= len(container) {
				return ""
			}
			v = container[i]
		default:
			return ""
		}
	}
	return value.Text(v)
}

// Want fails the test unless each path, given in turn with its value, holds that value.
func (a Answer) Want(t testing.TB, pathsAndValues ...string) Answer {
	t.Helper()
	for i := 0; i < len(pathsAndValues); i += 2 {
		if got, want := a.Get(pathsAndValues[i]), pathsAndValues[i+1]; got != want {
			t.Fatalf("%s is %q, want %q, in %s", pathsAndValues[i], got, want, value.Shorten(a.Text, 2000))
		}
	}
	return a
}
