package mcp

import (
	"errors"
	"log/slog"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Bounds on a log line, most of which a caller or a backend chooses.
const (
	longestLoggedValue     = 256
	longestLoggedArguments = 2048
	longestLoggedCause     = 2048
)

const masked = "[masked]"

func (x *exchange) logSuccess() {
	if x.AccessLog || (x.message.method == mcp.MethodToolsCall && !x.tool.ReadOnly) {
		x.log(slog.LevelInfo, "ok")
	}
}

// logError writes the line that the error's reference finds.
func (x *exchange) logError(code tool.Code, err error) {
	cause := secret.Excerpt(err.Error(), longestLoggedCause, append(x.tool.Args.Sensitive(x.arguments), secret.Quoted(err)...), masked)
	attributes := []slog.Attr{slog.String("cause", value.Shorten(cause, longestLoggedCause))}
	if panicked, ok := errors.AsType[*panicError](err); ok {
		attributes = append(attributes, slog.String("stack", string(panicked.stack)))
	}
	if known, ok := errors.AsType[*tool.Error](err); ok && known.OperationID != "" {
		attributes = append(attributes, slog.String("operation_id", known.OperationID))
	}
	x.log(levelOf(code), string(code), attributes...)
}

// levelOf keeps a caller's mistakes out of an operator's alerts.
func levelOf(code tool.Code) slog.Level {
	switch code {
	case tool.Internal, tool.OutcomeUnknown:
		return slog.LevelError
	case tool.Unavailable, tool.Timeout:
		return slog.LevelWarn
	default:
		return slog.LevelInfo
	}
}

func (x *exchange) log(level slog.Level, status string, more ...slog.Attr) {
	if !x.Logger.Enabled(x.r.Context(), level) {
		return
	}
	kind := "tool"
	if x.message.method == mcp.MethodPromptsGet {
		kind = "prompt"
	}
	attributes := []slog.Attr{
		slog.String(kind, x.call.Tool),
		slog.String("status", status),
		slog.String("caller", x.call.Caller.Subject),
		slog.String("issuer", x.call.Caller.Issuer),
		slog.String("client", x.call.Caller.Client),
		slog.Float64("duration_ms", float64(time.Since(x.began).Microseconds())/1000),
		slog.String("reference", x.call.Reference),
		slog.String("trace_id", x.call.TraceID),
	}
	if x.call.Resource != "" {
		attributes = append(attributes, slog.String("resource", x.call.Resource))
	}
	if x.tool.About != nil {
		var about []slog.Attr
		for _, field := range x.tool.About(x.r.Context(), x.call, x.arguments) {
			about = append(about, slog.String(field.Name, value.Text(field.Value)))
		}
		attributes = append(attributes, slog.GroupAttrs("about", about...))
	}
	if x.AccessLog {
		attributes = append(attributes, slog.String("arguments", x.loggedArguments()))
	}
	x.Logger.LogAttrs(x.r.Context(), level, "call", append(attributes, more...)...)
}

// loggedArguments cuts each value by itself, so that a long one hides no other.
func (x *exchange) loggedArguments() string {
	shown := x.tool.Args.Masked(x.arguments, func(value.Value) string { return masked })
	for i, field := range shown {
		if text := value.Text(field.Value); len(text) > longestLoggedValue {
			shown[i].Value = value.String(value.Shorten(text, longestLoggedValue))
		}
	}
	return value.Shorten(string(value.JSON(shown)), longestLoggedArguments)
}
