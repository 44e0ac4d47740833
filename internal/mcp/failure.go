package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/catalog/uripattern"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// fail answers with an error: a result for a tool, so that its model sees it,
// and the protocol's own for a resource or a prompt, which have no such result.
func (x *exchange) fail(why *tool.Error) {
	if x.message.method == mcp.MethodToolsCall {
		x.frame.send(x.w, errorMembers(why))
		return
	}
	failure(x.r, x.message, why).send(x.w)
}

// errorMembers has no structuredContent, which a client would check against an output schema.
func errorMembers(why *tool.Error) []byte {
	return fmt.Appendf(nil, `"content":%s,"isError":true`, textContent(fmt.Appendf(nil, `{"error":%s}`, encodeError(why))))
}

func encodeError(why *tool.Error) []byte {
	shown := *why
	shown.Retry = cmp.Or(why.Retry, why.Code.Retry())
	// Details only help, so broken ones must not cost the model the error itself.
	if !json.Valid(shown.Details) {
		shown.Details = nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(shown) // Only Details could fail.
	return bytes.TrimSpace(text.Bytes())
}

// failure is a tool's error as a JSON-RPC error, with the rest of it for data.
func failure(r *http.Request, m message, why *tool.Error) *answer {
	parsed, _ := value.Parse(encodeError(why), value.DefaultLimits())
	data, _ := parsed.(value.Object)
	if m.method == mcp.MethodResourcesRead && len(m.name) <= uripattern.LongestURI {
		data = data.With("uri", value.String(m.name))
	}
	code, words := protocolCode(r, m, why.Code), why.Message
	if code == mcp.INTERNAL_ERROR {
		// Most clients show the message alone.
		words += " Reference: " + why.Reference + "."
	}
	return errorAnswer(http.StatusOK, m.id, errorObject(code, words).With("data", data.Without("message")))
}

func protocolCode(r *http.Request, m message, code tool.Code) int {
	switch code {
	case tool.NotFound:
		if m.method == mcp.MethodResourcesRead && !mcp.IsModernProtocol(r.Header.Get(mcp.HeaderProtocolVersion)) {
			return mcp.RESOURCE_NOT_FOUND
		}
		return mcp.INVALID_PARAMS
	case tool.InvalidArguments:
		return mcp.INVALID_PARAMS
	case tool.Internal, tool.Unavailable, tool.Timeout:
		return mcp.INTERNAL_ERROR
	default:
		return codeRefused
	}
}

// The errors of a name that nothing has.
const (
	noSuchResource = "No resource has that URI. Take one from resources/list, or fill in one from resources/templates/list with percent-encoded values."
	noSuchPrompt   = "No prompt has that name. Take one from prompts/list."
)
