package mcp

import (
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/tool"
)

// target is what a message asks to run: a tool, a tool as a resource, or a
// prompt. All three take the same path, and differ only in what is set here.
type target struct {
	tool   *Tool
	scopes []string
	// sent is the arguments, still to be parsed.
	sent []byte
	// view is the resource that the tool is called as, if any.
	view *view
}

// find returns the message's target, if it has one that exists.
func (e *endpoint) find(m message) (target, bool) {
	switch m.method {
	case mcp.MethodResourcesRead:
		return e.resources.find(m.name)
	case mcp.MethodPromptsGet:
		return e.prompts[m.name].target(m)
	}
	t, known := e.tools[m.name]
	if !known {
		return target{}, false
	}
	return target{tool: t, scopes: []string{t.Scope}, sent: m.arguments}, true
}

// lacking returns those of the scopes that the caller does not hold.
func lacking(caller tool.Caller, scopes []string) []string {
	var lacked []string
	for _, scope := range scopes {
		if !caller.Holds(scope) {
			lacked = append(lacked, scope)
		}
	}
	return lacked
}
