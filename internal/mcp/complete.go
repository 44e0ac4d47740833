package mcp

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// mostCompletions is the protocol's bound on one answer.
const mostCompletions = 100

// complete offers the enum values that start with what a person has typed.
// They are part of a definition, so they need the same scopes.
func (e *endpoint) complete(ctx context.Context, w http.ResponseWriter, caller tool.Caller, m message, f frame) {
	ref, _ := m.params.Get("ref").(value.Object)
	typed, _ := m.params.Get("argument").(value.Object)
	arguments, scopes, known := e.referred(ref)
	if lacked := lacking(caller, scopes); lacked != nil {
		telemetry.Refused(ctx, string(tool.Forbidden))
		e.Guard.DemandScope(w, caller, lacked...)
		return
	}
	i := slices.IndexFunc(arguments, func(a args.Summary) bool { return a.Name == textOf(typed, "name") })
	switch {
	case !known:
		protocolError(http.StatusOK, mcp.INVALID_PARAMS, m.id, "There is no such prompt or template. Send its name or its uriTemplate exactly as listed.").send(w)
	case i < 0:
		protocolError(http.StatusOK, mcp.INVALID_PARAMS, m.id, "The prompt or template has no such argument. Send its name exactly as listed.").send(w)
	default:
		f.send(w, member("completion", completion(arguments[i].Choices, textOf(typed, "value"))))
	}
}

// referred returns the arguments of a prompt or a template, and the scopes that it needs.
func (e *endpoint) referred(ref value.Object) (arguments []args.Summary, scopes []string, known bool) {
	if textOf(ref, "type") == "ref/prompt" {
		if p := e.prompts[textOf(ref, "name")]; p != nil {
			return p.Args.Summaries(), p.Scopes, true
		}
		return nil, nil, false
	}
	for _, v := range e.resources.templates {
		if v.URI.String() == textOf(ref, "uri") {
			notInURI := func(a args.Summary) bool { return !slices.Contains(v.URI.Variables(), a.Name) }
			return slices.DeleteFunc(v.tool.Args.Summaries(), notInURI), []string{v.tool.Scope}, true
		}
	}
	return nil, nil, false
}

func completion(choices []string, typed string) value.Object {
	typed = strings.ToLower(typed)
	matches := value.List{}
	for _, choice := range choices {
		if strings.HasPrefix(strings.ToLower(choice), typed) {
			matches = append(matches, value.String(choice))
		}
	}
	return value.Object{
		{Name: "values", Value: matches[:min(len(matches), mostCompletions)]},
		{Name: "total", Value: value.Int(len(matches))},
		{Name: "hasMore", Value: value.Bool(len(matches) > mostCompletions)},
	}
}
