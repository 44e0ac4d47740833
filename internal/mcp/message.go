package mcp

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/text/textfile"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// message is the one reading of a request's body. Both the tool that is
// authorized and the tool that runs are taken from it.
type message struct {
	id     value.Value
	method mcp.MCPMethod
	// name is that of the tool or the prompt that is asked for, or the resource's URI.
	name string
	// envelope is the whole message but its arguments. params is within it, and meta within params.
	envelope, params, meta value.Object
	trace                  telemetry.Carried
	// arguments is params.arguments as sent, which only the tool's schema parses.
	arguments []byte
	// body has empty arguments. It is all that mcp-go sees.
	body []byte
	// refusal is the answer to a body that is not one JSON-RPC request or notification.
	refusal *answer
	// unread says why there was no memory for the request. Only its name may be known.
	unread *tool.Error
}

func (e *endpoint) checkSize(w http.ResponseWriter, r *http.Request) bool {
	if r.ContentLength > int64(e.Limits.RequestBytes) {
		e.tooLarge().send(w)
		return false
	}
	return true
}

func (e *endpoint) tooLarge() *answer {
	return protocolError(http.StatusRequestEntityTooLarge, mcp.INVALID_REQUEST, nil,
		"The request is larger than %d bytes. Send less.", e.Limits.RequestBytes)
}

func (e *endpoint) readMessage(ctx context.Context, w http.ResponseWriter, r *http.Request) message {
	if r.Method != http.MethodPost {
		refusal := protocolError(http.StatusMethodNotAllowed, codeRefused, nil, "This server has no streams or sessions. Use POST.")
		refusal.header.Set("Allow", http.MethodPost)
		return message{refusal: refusal}
	}
	body, err := readHeld(ctx, http.MaxBytesReader(w, r.Body, int64(e.Limits.RequestBytes)), r.ContentLength)
	if why, ok := errors.AsType[*tool.Error](err); ok {
		return message{name: apparentTool(body), unread: why}
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return message{refusal: e.tooLarge()}
	}
	if err != nil {
		return message{refusal: protocolError(http.StatusBadRequest, mcp.PARSE_ERROR, nil, "The request's body broke off. Send it again.")}
	}
	return parseMessage(body)
}

func parseMessage(body []byte) message {
	var m message
	m.body, m.arguments = cutArguments(textfile.Bytes(body))
	// A catalog's limits are for arguments: tight ones must not shut out a client's _meta.
	parsed, err := value.Parse(m.body, value.DefaultLimits())
	if refused, ok := errors.AsType[*value.ParseError](err); ok {
		code := mcp.PARSE_ERROR
		if refused.OverLimit || len(refused.Path) > 0 {
			code = mcp.INVALID_REQUEST
		}
		m.name = apparentTool(m.body)
		m.refusal = protocolError(http.StatusBadRequest, code, nil, "In the request, %v.", refused)
		return m
	}
	envelope, ok := parsed.(value.Object)
	if !ok {
		return message{refusal: invalidRequest("Send one JSON-RPC object in each request. Batches are not supported.")}
	}
	m.envelope = envelope
	m.params, _ = envelope.Get("params").(value.Object)
	m.meta, _ = m.params.Get("_meta").(value.Object)
	m.method = mcp.MCPMethod(textOf(envelope, "method"))
	m.trace = telemetry.Carried{Parent: textOf(m.meta, telemetry.ParentName), State: textOf(m.meta, telemetry.StateName)}
	switch m.method {
	case mcp.MethodToolsCall, mcp.MethodPromptsGet:
		m.name = textOf(m.params, "name")
	case mcp.MethodResourcesRead:
		m.name = textOf(m.params, "uri")
	}
	switch id := envelope.Get("id").(type) {
	case value.String, value.Number:
		m.id = id
	default:
		if id != nil || !strings.HasPrefix(string(m.method), "notifications/") {
			m.refusal = invalidRequest("A request needs a method, and an id that is a string or a number.")
		}
	}
	return m
}

func invalidRequest(why string) *answer {
	return protocolError(http.StatusBadRequest, mcp.INVALID_REQUEST, nil, "%s", why)
}

func textOf(object value.Object, name string) string {
	text, _ := object.Get(name).(value.String)
	return string(text)
}
