package mcp

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"go.opentelemetry.io/otel/attribute"

	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/tool"
)

var operations = telemetry.NewTimer[operation]("mcp.server.operation.duration", "The time from receiving an MCP request to answering it.")

// otherMethod stands for every method that a caller could make up.
const otherMethod = "_OTHER"

var knownMethods = []mcp.MCPMethod{
	mcp.MethodToolsCall, mcp.MethodToolsList, mcp.MethodResourcesRead, mcp.MethodResourcesList, mcp.MethodResourcesTemplatesList,
	mcp.MethodPromptsGet, mcp.MethodPromptsList, mcp.MethodCompletionComplete, mcp.MethodInitialize, mcp.MethodPing,
	mcp.MethodSubscriptionsListen, "server/discover", "notifications/initialized", "notifications/cancelled",
	mcp.MethodTasksGet, methodTasksUpdate, mcp.MethodTasksCancel,
}

// callersMistakes are the JSON-RPC codes that the conventions do not count as a server's errors.
var callersMistakes = []int{mcp.PARSE_ERROR, mcp.INVALID_REQUEST, mcp.METHOD_NOT_FOUND, mcp.INVALID_PARAMS, mcp.RESOURCE_NOT_FOUND}

// operation is a request in the terms of OpenTelemetry's conventions for MCP.
// It holds no text of the caller's.
type operation struct {
	method mcp.MCPMethod
	// name is the catalog's for the tool or the prompt.
	name string
	// The outcome is in as many as three layers: HTTP, JSON-RPC and the tool.
	status, rpcCode int
	code            tool.Code
}

// Attributes implements telemetry.Labels.
func (o operation) Attributes() []attribute.KeyValue {
	named, kind, rpcCode := "gen_ai.tool.name", "", ""
	switch o.method {
	case mcp.MethodToolsCall:
		kind = "execute_tool"
	case mcp.MethodPromptsGet:
		named = "gen_ai.prompt.name"
	}
	if o.rpcCode != 0 {
		rpcCode = strconv.Itoa(o.rpcCode)
	}
	return telemetry.Given(
		attribute.String("mcp.method.name", string(o.method)),
		attribute.String(named, o.name),
		attribute.String("gen_ai.operation.name", kind),
		attribute.String("rpc.status_code", rpcCode),
		attribute.String("postern.error.code", string(o.code)),
		telemetry.ErrorType.String(o.errorType()),
	)
}

func (o operation) errorType() string {
	switch {
	case slices.Contains(callersMistakes, o.rpcCode):
		return ""
	case o.rpcCode != 0:
		return strconv.Itoa(o.rpcCode)
	case o.status >= http.StatusBadRequest:
		return strconv.Itoa(o.status)
	case o.code != "":
		return "tool_error"
	default:
		return ""
	}
}

// observed is the response to an authenticated request, which notes how the request ends.
type observed struct {
	http.ResponseWriter
	operation
	span  telemetry.Span
	began time.Time
}

// observe begins a request's span, and returns the request within it.
func observe(ctx context.Context, w http.ResponseWriter, r *http.Request, began time.Time, m message, t target) (*observed, *http.Request) {
	// Only a panic leaves the status as it is here.
	o := &observed{ResponseWriter: w, operation: operation{method: otherMethod, status: http.StatusInternalServerError}, began: began}
	if i := slices.Index(knownMethods, m.method); i >= 0 {
		o.method = knownMethods[i]
	}
	name := string(o.method)
	if t.tool != nil {
		o.name = t.tool.Name
		name += " " + o.name
	}
	ctx, span := telemetry.StartServer(ctx, name, began, m.trace, telemetry.FromHeader(r.Header))
	o.span = span
	if revision := r.Header.Get(mcp.HeaderProtocolVersion); span.Recording() && slices.Contains(mcp.ValidProtocolVersions, revision) {
		span.Set(attribute.String("mcp.protocol.version", revision))
	}
	return o, r.WithContext(ctx)
}

// WriteHeader implements http.ResponseWriter.
func (o *observed) WriteHeader(status int) {
	o.status = status
	o.ResponseWriter.WriteHeader(status)
}

func (o *observed) end(ctx context.Context) {
	operations.Since(ctx, o.began, o.operation)
	if o.span.Recording() {
		o.span.Set(o.Attributes()...)
		o.span.EndAs(o.errorType())
	}
}
