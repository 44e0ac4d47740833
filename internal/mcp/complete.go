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

func (e *endpoint) completes() bool { return len(e.Resources)+len(e.Prompts) > 0 }

// complete finds the enum values of the argument that a person is typing. They
// are part of a definition, so they need the same scopes. Its refusals come
// before mcp-go, which would make an internal error of each.
func (e *endpoint) complete(w http.ResponseWriter, r *http.Request, caller tool.Caller, m message) {
	ref, _ := m.params.Get("ref").(value.Object)
	typed, _ := m.params.Get("argument").(value.Object)
	arguments, scopes, known := e.referred(ref)
	if lacked := lacking(caller, scopes); lacked != nil {
		telemetry.Refused(r.Context(), string(tool.Forbidden))
		e.Guard.DemandScope(w, caller, lacked...)
		return
	}
	i := slices.IndexFunc(arguments, func(a args.Summary) bool { return a.Name == textOf(typed, "name") })
	switch {
	case !known:
		refuseUnknown(w, r, m, protocolError(http.StatusOK, mcp.INVALID_PARAMS, m.id, "There is no such prompt or template. Send its name or its uriTemplate exactly as listed."))
	case i < 0:
		refuseUnknown(w, r, m, protocolError(http.StatusOK, mcp.INVALID_PARAMS, m.id, "The prompt or template has no such argument. Send its name exactly as listed."))
	default:
		e.delegate(r, m, &delegation{caller: caller, choices: arguments[i].Choices}).send(w)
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
	if v := e.resources.listed[textOf(ref, "uri")]; v != nil && v.isTemplate() {
		notInURI := func(a args.Summary) bool { return !slices.Contains(v.URI.Variables(), a.Name) }
		return slices.DeleteFunc(v.tool.Args.Summaries(), notInURI), []string{v.tool.Scope}, true
	}
	return nil, nil, false
}

// completer is mcp-go's provider of completions. It offers the choices that start with what was typed.
type completer struct{}

func (c completer) CompleteResourceArgument(ctx context.Context, uri string, typed mcp.CompleteArgument, others mcp.CompleteContext) (*mcp.Completion, error) {
	return c.CompletePromptArgument(ctx, uri, typed, others)
}

func (completer) CompletePromptArgument(ctx context.Context, _ string, typed mcp.CompleteArgument, _ mcp.CompleteContext) (*mcp.Completion, error) {
	var matches []string
	start := strings.ToLower(typed.Value)
	for _, choice := range delegationOf(ctx).choices {
		if strings.HasPrefix(strings.ToLower(choice), start) {
			matches = append(matches, choice)
		}
	}
	return &mcp.Completion{Values: matches[:min(len(matches), mostCompletions)], Total: len(matches), HasMore: len(matches) > mostCompletions}, nil
}
