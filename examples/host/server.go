package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// revision has no sessions, so each request stands alone and plain HTTP is enough.
const revision = "2026-07-28"

// meta declares that this host can ask its user, and can follow a task.
var meta = json.RawMessage(`{
	"io.modelcontextprotocol/protocolVersion": "` + revision + `",
	"io.modelcontextprotocol/clientInfo": {"name": "postern-example-host", "version": "1"},
	"io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}, "extensions": {"io.modelcontextprotocol/tasks": {}}}
}`)

// server is one of Postern's.
type server struct{ url, token string }

type params struct {
	Meta           json.RawMessage            `json:"_meta"`
	Name           string                     `json:"name,omitempty"`
	Arguments      map[string]json.RawMessage `json:"arguments,omitempty"` // Raw, so that numbers keep their digits.
	RequestState   string                     `json:"requestState,omitempty"`
	InputResponses map[string]json.RawMessage `json:"inputResponses,omitempty"`
	TaskID         string                     `json:"taskId,omitempty"`
}

// reply has what the host reads of any result.
type reply struct {
	ResultType string
	Tools      []listedTool

	// A call that is complete.
	Content []struct{ Text string }
	IsError bool

	// A call that needs the user's answer.
	RequestState  string
	InputRequests map[string]struct{ Params struct{ Message string } }

	// A task.
	TaskID, Status, StatusMessage string
	PollIntervalMs                int
	Result                        *reply
}

// request sends once more if no result comes. A write has the same key then, so that repeats no effect.
func (s server) request(ctx context.Context, method string, p params) (reply, error) {
	got, err := s.post(ctx, method, p)
	if err != nil {
		return s.post(ctx, method, p)
	}
	return got, nil
}

func (s server) post(ctx context.Context, method string, p params) (none reply, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	p.Meta = meta
	body, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": rand.Text(), "method": method, "params": p})
	if err != nil {
		return none, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return none, err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {revision}, "Mcp-Method": {method},
	}
	if name := cmp.Or(p.Name, p.TaskID); name != "" {
		request.Header.Set("Mcp-Name", name)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return none, err
	}
	defer response.Body.Close()
	// Postern streams only to a client that asks for progress.
	var message struct {
		Result *reply
		Error  struct{ Message string }
	}
	if json.NewDecoder(response.Body).Decode(&message) != nil || message.Result == nil {
		return none, fmt.Errorf("%s gave no result: %s", method, cmp.Or(message.Error.Message, response.Status))
	}
	return *message.Result, nil
}
