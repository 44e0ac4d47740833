package mcp

import (
	"cmp"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/value"
)

// checkProtocol returns the refusal of a request that breaks the protocol, or
// nil. It is for the requests that mcp-go does not see. It makes mcp-go's checks
// in mcp-go's order, and differential_test.go holds the two together.
func checkProtocol(header http.Header, m message) *answer {
	if m.refusal != nil {
		return m.refusal
	}
	if !isJSON(header.Get("Content-Type")) {
		return protocolError(http.StatusBadRequest, mcp.INVALID_REQUEST, m.id, "Send the header Content-Type: application/json.")
	}
	return cmp.Or(checkRevision(header, m), checkEnvelope(header, m), checkModern(header, m), checkParams(header, m))
}

func isJSON(contentType string) bool {
	if contentType == "application/json" {
		return true
	}
	mediaType, _, err := mime.ParseMediaType(contentType)
	return err == nil && mediaType == "application/json"
}

// isModern is true from revision 2026-07-28 on, where each request stands alone, without initialize.
func isModern(header http.Header) bool {
	return mcp.IsModernProtocol(header.Get(mcp.HeaderProtocolVersion))
}

func checkRevision(header http.Header, m message) *answer {
	inHeader, inMeta := header.Get(mcp.HeaderProtocolVersion), textOf(m.meta, mcp.MetaKeyProtocolVersion)
	modern := mcp.IsModernProtocol(inHeader) || mcp.IsModernProtocol(inMeta)
	switch {
	case modern && inMeta == "":
		return protocolError(http.StatusBadRequest, mcp.INVALID_PARAMS, m.id, "_meta needs %s.", mcp.MetaKeyProtocolVersion)
	case modern && inHeader != inMeta:
		return protocolError(http.StatusBadRequest, mcp.HEADER_MISMATCH, m.id, "The header %s must name the same revision as _meta.", mcp.HeaderProtocolVersion)
	case inHeader != "" && !mcp.IsValidProtocolVersion(inHeader):
		unsupported := mcp.UnsupportedProtocolVersionError{Version: inHeader, Supported: mcp.ValidProtocolVersions}
		return errorAnswer(http.StatusBadRequest, m.id, unsupported.JSONRPCError().Error)
	}
	return nil
}

// The members that the protocol defines. Those of params are sorted by their type.
var (
	envelopeMembers = []string{"jsonrpc", "id", "method", "params", "result", "error"}
	stringParams    = []string{"name", "uri", "cursor", "requestState"}
	objectParams    = []string{"arguments", "_meta", "task", "inputResponses"}
)

// checkEnvelope refuses a member such as "Name". A proxy that ignores case
// could take it for "name", and see another call than the one that runs.
func checkEnvelope(header http.Header, m message) *answer {
	if name := cmp.Or(miscased(m.envelope, envelopeMembers), miscased(m.params, stringParams), miscased(m.params, objectParams)); name != "" {
		return requestError(header, m, mcp.INVALID_REQUEST, "Write the member %q in exactly that case.", name)
	}
	if textOf(m.envelope, "jsonrpc") != mcp.JSONRPC_VERSION || m.envelope.Get("result") != nil {
		return requestError(header, m, mcp.INVALID_REQUEST, `A request has "jsonrpc":"2.0", and no result.`)
	}
	return nil
}

// miscased returns a defined name that the object spells in another case, or "".
func miscased(object value.Object, defined []string) string {
	for _, member := range object {
		for _, name := range defined {
			if member.Name != name && strings.EqualFold(member.Name, name) {
				return name
			}
		}
	}
	return ""
}

func checkModern(header http.Header, m message) *answer {
	if !isModern(header) {
		return nil
	}
	if !is[value.Object](m.meta.Get(mcp.MetaKeyClientCapabilities)) {
		return requestError(header, m, mcp.INVALID_PARAMS, "_meta needs the object %s.", mcp.MetaKeyClientCapabilities)
	}
	name := func() (string, bool) { return m.name, true }
	if err := mcp.ValidateStandardHeadersFunc(header.Get, header.Get(mcp.HeaderProtocolVersion), m.method, name); err != nil {
		return requestError(header, m, mcp.HEADER_MISMATCH, "%v", err)
	}
	return nil
}

func checkParams(header http.Header, m message) *answer {
	if params := m.envelope.Get("params"); params != nil && !is[value.Object](params) {
		return requestError(header, m, mcp.INVALID_REQUEST, "params must be an object.")
	}
	for _, param := range m.params {
		switch {
		case param.Value == nil:
		case slices.Contains(stringParams, param.Name) && !is[value.String](param.Value):
			return requestError(header, m, mcp.INVALID_REQUEST, "params.%s must be a string.", param.Name)
		case slices.Contains(objectParams, param.Name) && !is[value.Object](param.Value):
			return requestError(header, m, mcp.INVALID_REQUEST, "params.%s must be an object.", param.Name)
		}
	}
	return nil
}

func is[T value.Value](v value.Value) bool {
	_, ok := v.(T)
	return ok
}

// requestError is a mistake in a request. Only a modern revision shows it in the HTTP status too.
func requestError(header http.Header, m message, code int, format string, a ...any) *answer {
	status := http.StatusOK
	if isModern(header) {
		status = http.StatusBadRequest
	}
	return protocolError(status, code, m.id, format, a...)
}
