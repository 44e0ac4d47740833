package mcp

import (
	"errors"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Question is the cause of a refusal that has the host ask its user for a yes or a no, and call
// again. The model sees neither the question nor the refusal. Only a host that can ask may get one.
type Question struct {
	Message string
	// State comes back with the answer, in the call's Dialog.
	State string
}

// Error is for the log, so it has neither the message nor the state.
func (Question) Error() string { return "the host is to ask its user" }

// A refusal with one of these causes is the host's fault, and revision 2026-07-28 makes it a protocol error.
var (
	ErrCannotAsk = errors.New("the client does not declare form elicitation under revision 2026-07-28")
	ErrBadState  = errors.New("the requestState was not issued for this call")
)

// The names of the one input request, and of its one field.
const questionName, agreedName = "confirm", "ok"

// questionForm has a field, since a host may accept an empty form without showing it.
var questionForm = value.Texts("type", "object").
	With("properties", value.Object{{Name: agreedName, Value: value.Texts("type", "boolean", "title", "Yes, do this")}}).
	With("required", value.List{value.String(agreedName)})

// dialog reads what a request says of the user.
func dialog(header http.Header, m message) tool.Dialog {
	modes, declared := objectOf(m.meta, mcp.MetaKeyClientCapabilities).Get("elicitation").(value.Object)
	return tool.Dialog{
		// An empty object stands for the form mode alone.
		CanAsk: declared && isModern(header) && (len(modes) == 0 || is[value.Object](modes.Get("form"))),
		State:  textOf(m.params, "requestState"),
		Answer: answerOf(objectOf(objectOf(m.params, "inputResponses"), questionName)),
	}
}

func answerOf(response value.Object) tool.Answer {
	switch action := tool.Answer(textOf(response, "action")); action {
	case tool.Decline, tool.Cancel:
		return action
	case tool.Accept:
		// The protocol's accept says only that the form was sent.
		switch objectOf(response, "content").Get(agreedName) {
		case value.Bool(true):
			return tool.Accept
		case value.Bool(false):
			return tool.Decline
		}
	}
	return ""
}

// forHost returns the answer to a refusal that is for the host and not for the model, or nil. why may be nil.
func (x *exchange) forHost(why *tool.Error) *answer {
	if why == nil || !isModern(x.r.Header) {
		return nil
	}
	if question, asks := errors.AsType[Question](why.Cause); asks {
		x.w.code = "" // The call has not failed.
		return x.resultAnswer(x.r, x.message, questionResult(question))
	}
	failed := failure(x.r.Header, x.message, why)
	switch {
	case errors.Is(why.Cause, ErrCannotAsk):
		needed := value.Object{{Name: "elicitation", Value: value.Object{{Name: "form", Value: value.Object{}}}}}
		failed.Code = mcp.MISSING_REQUIRED_CLIENT_CAPABILITY
		failed.Data = jsontext.Value(value.JSON(value.Texts("reference", why.Reference).With("requiredCapabilities", needed)))
	case errors.Is(why.Cause, ErrBadState):
		failed.Code = mcp.INVALID_PARAMS
	default:
		return nil
	}
	return errorAnswer(http.StatusBadRequest, x.message.id, failed)
}

func questionResult(q Question) result {
	request := value.Texts("method", string(mcp.MethodElicitationCreate)).
		With("params", value.Texts("mode", "form", "message", q.Message).With("requestedSchema", questionForm))
	object := value.JSON(value.Texts("requestState", q.State).With("inputRequests", value.Object{{Name: questionName, Value: request}}))
	return result{kind: mcp.ResultTypeInputRequired, members: object[1 : len(object)-1]}
}

func objectOf(object value.Object, name string) value.Object {
	member, _ := object.Get(name).(value.Object)
	return member
}
