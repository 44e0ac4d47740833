package mcp

import (
	"cmp"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/catalog/uripattern"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// encodeError returns the JSON of an error, as a caller sees it.
func encodeError(why *tool.Error) []byte {
	lenient := json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	shown := *why
	shown.Retry = cmp.Or(why.Retry, why.Code.Retry())
	// Details only help, so broken ones must not cost the model the error itself.
	if !jsontext.Value(shown.Details).IsValid(lenient) {
		shown.Details = nil
	}
	text, _ := json.Marshal(shown, lenient) // Only Details could fail.
	return text
}

// failure is a tool's error as a JSON-RPC error, with the rest of it for data.
// Unlike a tool, a resource or a prompt has no result that could hold it.
func failure(header http.Header, m message, why *tool.Error) mcp.JSONRPCErrorDetails {
	parsed, _ := value.ParseReply(encodeError(why), value.DefaultLimits())
	data, _ := parsed.(value.Object)
	if m.method == mcp.MethodResourcesRead && len(m.name) <= uripattern.LongestURI {
		data = data.With("uri", value.String(m.name))
	}
	code, words := protocolCode(header, m, why.Code), why.Message
	if code == mcp.INTERNAL_ERROR {
		// Most clients show the message alone.
		words += " Reference: " + why.Reference + "."
	}
	return mcp.JSONRPCErrorDetails{Code: code, Message: words, Data: jsontext.Value(value.JSON(data.Without("message")))}
}

func protocolCode(header http.Header, m message, code tool.Code) int {
	switch code {
	case tool.NotFound:
		if m.method == mcp.MethodResourcesRead && !isModern(header) {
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
	noSuchTool     = "No tool is named %q. Take one from tools/list."
	noSuchResource = "No resource has that URI. Take one from resources/list, or fill in one from resources/templates/list with percent-encoded values."
	noSuchPrompt   = "No prompt has that name. Take one from prompts/list."
)

// refuseUnknown answers a request for a name that nothing has. mcp-go's own
// error would repeat the name, however long, and not say what to do.
func refuseUnknown(w http.ResponseWriter, r *http.Request, m message, unknown *answer) {
	cmp.Or(checkProtocol(r.Header, m), unknown).send(w)
}

func notFound(header http.Header, m message, words string) *answer {
	return errorAnswer(http.StatusOK, m.id, failure(header, m, tool.Errorf(tool.NotFound, "%s", words)))
}
