package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/text/said"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// longestComplaint bounds what a model is shown of a service's own words.
const longestComplaint = 400

// reportedFailure finds a failure inside a reply whose status is a success, such as a 200 with "ok": false.
func (r *Run) reportedFailure(ctx context.Context, step *catalog.Step, reply *backend.Reply) error {
	if step.Request == nil || !step.Credential.Service.Backend.Remote {
		return nil
	}
	body, _ := reply.Fields.Get("body").(value.Object)
	if step.SucceededIf != nil {
		if holds, err := r.holds(ctx, step.SucceededIf); holds || err != nil {
			return err
		}
		return complaint(body, errors.New("`succeeded_if` does not hold"))
	}
	if step.Effect != nil && reply.Items != nil {
		body = unwrapped(body)
	}
	signs := failureSigns(body)
	if signs == nil || (step.Effect == nil && (isRecord(body) || r.Tool.Heeds(step, signs))) {
		return nil
	}
	return complaint(body, fmt.Errorf("the reply's `%s` reports a failure; if it does not mean one, give the step `succeeded_if`", signs[0]))
}

// unwrapped finds the object, or its JSON text, that the Python SDK puts under `result` in an upstream's structured content.
func unwrapped(body value.Object) value.Object {
	inner := body.Get("result")
	if text, isText := inner.(value.String); isText {
		inner, _ = value.ParseReply([]byte(text), value.DefaultLimits())
	}
	if object, isObject := inner.(value.Object); isObject && len(body) == 1 {
		return object
	}
	return body
}

// failureSigns names the members of a body by which it says that the request failed.
func failureSigns(body value.Object) (signs []string) {
	for _, name := range catalog.SuccessFlags {
		if body.Get(name) == value.Bool(false) {
			signs = append(signs, name)
		}
	}
	for _, name := range catalog.ErrorMembers {
		if isFilled(body.Get(name)) {
			signs = append(signs, name)
		}
	}
	return signs
}

func isFilled(v value.Value) bool {
	switch v := v.(type) {
	case value.List:
		return len(v) > 0
	case value.Object:
		return len(v) > 0
	default:
		_, isText := v.(value.String)
		return v == value.Bool(true) || (isText && v != value.String(""))
	}
}

// isRecord tells a thing that was read, such as a job that has failed, from an answer about the request.
func isRecord(body value.Object) bool { return body.Get("id") != nil && body.Get("jsonrpc") == nil }

// complaint has the service's words in its details, which neither the log nor the chain keeps.
func complaint(body value.Object, cause error) error {
	e := tool.Errorf(tool.Rejected, "The service answered that the request failed. Correct the call if details show how, or else tell the user.")
	// The rest of the body may be a thing's own title or description.
	if words := said.In(value.List{value.Object{{Name: "errors", Value: body.Get("errors")}}, body.Get("error"), body.Get("message")}); words != "" {
		e.Details = value.JSON(value.Object{{Name: "service_said", Value: value.String(value.Shorten(words, longestComplaint))}})
	}
	return e.Because(cause)
}
