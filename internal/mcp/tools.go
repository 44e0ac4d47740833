package mcp

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// callTool answers tools/call without mcp-go, which would round the numbers in
// a result, and spend more time on the envelope than the rest of a read takes.
func (x *exchange) callTool() {
	if refusal := checkProtocol(x.r.Header, x.message); refusal != nil {
		x.reject(refusal)
		return
	}
	if why := x.prepare(); why != nil {
		x.resultAnswer(x.r, x.message, errorResult(why)).send(x.w)
		return
	}
	if !x.tool.ReadOnly {
		x.call.Dialog = dialog(x.r.Header, x.message)
	}
	progress := x.startProgress()
	var answered result
	why := x.run(func(returned tool.Result) (err error) {
		answered, err = successResult(returned)
		return err
	})
	if a := x.forHost(why); a != nil {
		progress.finish(x.w, a)
		return
	}
	if why != nil {
		answered = x.taskOrError(why)
	}
	progress.finish(x.w, x.resultAnswer(x.r, x.message, answered))
}

// listTools answers tools/list without mcp-go, which would encode every tool again each time.
func (e *endpoint) listTools(w http.ResponseWriter, r *http.Request, caller tool.Caller, m message) {
	refusal := checkProtocol(r.Header, m)
	if refusal == nil && textOf(m.params, "cursor") != "" {
		refusal = requestError(r.Header, m, mcp.INVALID_PARAMS, "The list has one page. Ask for it without a cursor.")
	}
	if refusal != nil {
		refusal.send(w)
		return
	}
	e.resultAnswer(r, m, result{kind: mcp.ResultTypeComplete, members: e.toolList.visibleTo(caller), ttlMs: listLifetimeMs}).send(w)
}

// result is the result of tools/call or tools/list, in any revision.
type result struct {
	kind mcp.ResultType
	// members is JSON without its braces, so that a long one need not be copied.
	members []byte
	// ttlMs, if not 0, is how long the caller may keep the result.
	ttlMs int
}

// successResult gives the tool's JSON twice, since clients show one or the other.
func successResult(returned tool.Result) (result, error) {
	if returned.Content != nil {
		return result{kind: mcp.ResultTypeComplete, members: fmt.Appendf(nil, `"content":%s`, []byte(returned.Content))}, nil
	}
	if text := jsontext.Value(returned.JSON); text.Kind() != '{' || !text.IsValid(jsontext.AllowDuplicateNames(true)) {
		return result{}, errors.New("the tool's result is not a JSON object")
	}
	const beforeText, beforeObject = `"content":[{"type":"text","text":`, `}],"structuredContent":`
	// Escapes seldom add a half to the text.
	members := append(make([]byte, 0, len(beforeText+beforeObject)+len(returned.JSON)*5/2), beforeText...)
	members, _ = jsontext.AppendQuote(members, returned.JSON) // It is valid UTF-8.
	return result{kind: mcp.ResultTypeComplete, members: append(append(members, beforeObject...), returned.JSON...)}, nil
}

// errorResult is a result, so that the model sees the error. It has no
// structuredContent, which a client would check against an output schema.
func errorResult(why *tool.Error) result {
	content := value.List{value.Texts("type", "text", "text", `{"error":`+string(encodeError(why))+`}`)}
	return result{kind: mcp.ResultTypeComplete, members: fmt.Appendf(nil, `"content":%s,"isError":true`, value.JSON(content))}
}

var resultEnd = []byte("}}\n")

// resultAnswer puts a result in its envelope, with the members that revision 2026-07-28 adds.
func (e *endpoint) resultAnswer(r *http.Request, m message, answered result) *answer {
	head := append(make([]byte, 0, 256), `{"jsonrpc":"2.0","id":`...)
	head = append(value.AppendJSON(head, m.id), `,"result":{`...)
	if isModern(r.Header) {
		head = append(append(head, `"_meta":`...), e.resultMeta...)
		head = append(append(append(head, `,"resultType":"`...), answered.kind...), `",`...)
		if answered.ttlMs != 0 {
			head = fmt.Appendf(head, `"ttlMs":%d,"cacheScope":%q,`, answered.ttlMs, mcp.CacheScopePrivate)
		}
	}
	return &answer{status: http.StatusOK, body: [][]byte{head, answered.members, resultEnd}}
}
