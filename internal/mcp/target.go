package mcp

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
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
	// resource names the resource that the tool is called as, if any.
	resource string
	// members is what a result puts in the frame.
	members func(*exchange, tool.Result) ([]byte, error)
}

// find returns the message's target, if it has one that exists.
func (e *endpoint) find(m message) (target, bool) {
	switch m.method {
	case mcp.MethodResourcesRead:
		_, t, known := e.resources.find(m.name)
		return t, known
	case mcp.MethodPromptsGet:
		return e.prompts[m.name].target(m)
	}
	t, known := e.tools[m.name]
	if !known {
		return target{}, false
	}
	return target{tool: t, scopes: []string{t.Scope}, sent: m.arguments, members: resultMembers}, true
}

// resultMembers gives the result twice, since clients show one or the other.
func resultMembers(_ *exchange, result tool.Result) ([]byte, error) {
	if result.Content != nil {
		return fmt.Appendf(nil, `"content":%s`, []byte(result.Content)), nil
	}
	if text := jsontext.Value(result.JSON); text.Kind() != '{' || !text.IsValid(jsontext.AllowDuplicateNames(true)) {
		return nil, errors.New("the tool's result is not a JSON object")
	}
	const beforeText, beforeObject = `"content":[{"type":"text","text":`, `}],"structuredContent":`
	// Escapes seldom add a half to the text.
	members := append(make([]byte, 0, len(beforeText+beforeObject)+len(result.JSON)*5/2), beforeText...)
	members, _ = jsontext.AppendQuote(members, result.JSON) // It is valid UTF-8.
	return append(append(members, beforeObject...), result.JSON...), nil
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
