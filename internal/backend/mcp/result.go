package mcp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Result is what a tool answered, with the secrets that the upstream was given taken out.
type Result struct {
	// Content holds the content blocks, each an object.
	Content value.List
	// Text joins the text blocks and the embedded text resources.
	Text string
	// Body is the structured content, else Text parsed as JSON.
	Body value.Value
	// NotJSON says why there is no Body although there is content.
	NotJSON error
	IsError bool
	// Items reads the result as a list, and reports whether it is one.
	Items func() (value.List, bool)
}

// IsEmpty reports whether the body is null or an empty list, or nothing came at all.
func (r *Result) IsEmpty() bool {
	if list, isList := r.Body.(value.List); isList {
		return len(list) == 0
	}
	return r.Body == nil && r.NotJSON == nil && (r.Text != "" || len(r.Content) == 0)
}

// Refusal is the answer to an isError. The upstream's words go to the log alone.
func (r *Result) Refusal() error {
	refused := tool.Errorf(tool.Rejected, "The service behind this tool refused the call. Check the arguments; if they are right, tell the user and give them the reference.")
	return refused.Because(fmt.Errorf("the upstream answered isError: %s", value.Shorten(r.Text, loggedBytes)))
}

func parseResult(a answer, within value.Limits) (*Result, error) {
	fields, err := resultFields(a.result, within)
	if err != nil {
		return nil, err
	}
	blocks, isList := fields.Get("content").(value.List)
	isError, isBool := fields.Get("isError").(value.Bool)
	if (!isList && fields.Get("content") != nil) || (!isBool && fields.Get("isError") != nil) {
		return nil, errMalformed
	}
	r := &Result{IsError: bool(isError), Body: fields.Get("structuredContent")}
	var texts []string
	for _, block := range blocks {
		block, ok := block.(value.Object)
		if !ok {
			return nil, errMalformed
		}
		if text, ok := textOf(block); ok {
			texts = append(texts, string(text))
		}
		r.Content = append(r.Content, a.hide.within(block))
	}
	text := strings.Join(texts, "\n")
	hasText := strings.TrimSpace(text) != ""
	// Some servers send an empty object for a tool that has no structured content.
	if object, isObject := r.Body.(value.Object); isObject && len(object) == 0 && hasText {
		r.Body = nil
	}
	isStructured := r.Body != nil
	switch {
	case isStructured:
	case hasText:
		if r.Body, err = value.ParseReply([]byte(text), within); err != nil {
			r.NotJSON = notJSON(unreadable(err))
		}
	case len(texts) < len(blocks):
		r.NotJSON = notJSON(nil)
	}
	r.Text, r.Body = a.hide(text), a.hide.within(r.Body)
	r.Items = func() (value.List, bool) {
		switch list, isList := r.Body.(value.List); {
		case isList, r.Body == nil && r.NotJSON == nil:
			return list, true
		case isStructured:
			return wrappedList(r.Body)
		case !hasText:
			return nil, false
		}
		items, ok := itemsOf(texts, within)
		items, _ = a.hide.within(items).(value.List)
		return items, ok
	}
	return r, nil
}

func resultFields(result []byte, within value.Limits) (value.Object, error) {
	parsed, err := value.ParseReply(result, within)
	if err != nil {
		return nil, unreadable(err)
	}
	fields, ok := parsed.(value.Object)
	if !ok {
		return nil, errMalformed
	}
	switch mcp.ResultType(value.Text(fields.Get("resultType"))) {
	case "", mcp.ResultTypeComplete:
		return fields, nil
	case mcp.ResultTypeInputRequired:
		return nil, errWantsInput
	default:
		return nil, errMalformed
	}
}

func notJSON(cause error) error {
	if errors.Is(cause, errOverLimit) {
		return tooLarge().Because(cause)
	}
	return needsOperator("The service behind this tool answered with text or a file, where data was expected.")
}

// unreadable drops the error's path, which is the upstream's own text.
func unreadable(err error) error {
	if refused, ok := errors.AsType[*value.ParseError](err); ok && refused.OverLimit {
		return errOverLimit
	}
	return errMalformed
}

func textOf(block value.Object) (value.String, bool) {
	switch block.Get("type") {
	case value.String(mcp.ContentTypeText):
	case value.String(mcp.ContentTypeResource):
		block, _ = block.Get("resource").(value.Object)
	default:
		return "", false
	}
	text, ok := block.Get("text").(value.String)
	return text, ok
}
