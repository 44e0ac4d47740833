package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
)

const keyArgument = "idempotency_key"

// toolbox is the tools of several MCP servers.
type toolbox struct {
	byName      map[string]tool
	definitions []anthropic.ToolUnionParam
	// ask and tell reach the user, past the model.
	ask  func(question string) bool
	tell func(news string)
}

type tool struct {
	server server
	writes bool
	// keyed is set for a catalog's writes. Postern's own tools take a key only to find one.
	keyed bool
}

type listedTool struct {
	Name, Description string
	InputSchema       map[string]any
	Annotations       struct{ ReadOnlyHint bool }
}

type result struct {
	text    string
	isError bool
}

func failure(format string, a ...any) result { return result{fmt.Sprintf(format, a...), true} }

// connect adds a server's tools.
func (b *toolbox) connect(ctx context.Context, s server) error {
	if b.byName == nil {
		b.byName = map[string]tool{}
	}
	list, err := s.request(ctx, "tools/list", params{})
	for _, t := range list.Tools {
		properties, _ := t.InputSchema["properties"].(map[string]any)
		writes := !t.Annotations.ReadOnlyHint
		keyed := writes && properties["after"] != nil
		b.byName[t.Name] = tool{s, writes, keyed}
		if keyed {
			// Keys and order are the host's business, so the model is not offered them.
			delete(properties, keyArgument)
			delete(properties, "after")
		}
		b.definitions = append(b.definitions, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name:        t.Name,
			Description: anthropic.String(t.Description),
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](t.InputSchema),
		}})
	}
	return err
}

// call runs one tool. Whatever goes wrong is a result, for the model to read.
func (b *toolbox) call(ctx context.Context, use anthropic.ToolUseBlock) result {
	t, found := b.byName[use.Name]
	p := params{Name: use.Name}
	if !found || json.Unmarshal(use.Input, &p.Arguments) != nil || p.Arguments == nil {
		return failure("Not run: name one of the tools, and give it an object.")
	}
	if t.keyed {
		p.Arguments[keyArgument], _ = json.Marshal(use.ID) // A string always encodes.
	}
	got, err := t.server.request(ctx, "tools/call", p)
	for err == nil && got.ResultType == "input_required" {
		p.RequestState, p.InputResponses = got.RequestState, b.confirm(got)
		got, err = t.server.request(ctx, "tools/call", p)
	}
	if err == nil && got.ResultType == "task" {
		got, err = b.follow(ctx, t.server, got)
	}
	if err != nil {
		return failure("No answer came, so it is not known whether this call ran, or still will. Tell the user. (%v)", err)
	}
	var text strings.Builder
	for _, content := range got.Content {
		text.WriteString(content.Text)
	}
	return result{text.String(), got.IsError}
}

// confirm puts the question of `confirm: user` to the user. The model sees neither it nor the answer.
func (b *toolbox) confirm(asked reply) map[string]json.RawMessage {
	answers := map[string]json.RawMessage{}
	for name, request := range asked.InputRequests {
		answers[name] = json.RawMessage(`{"action": "decline"}`)
		if b.ask(request.Params.Message) {
			answers[name] = json.RawMessage(`{"action": "accept", "content": {"ok": true}}`)
		}
	}
	return answers
}

// follow polls a call that waits for approval, and tells the user how it stands.
func (b *toolbox) follow(ctx context.Context, s server, task reply) (_ reply, err error) {
	for told := ""; task.Status == "working"; {
		if task.StatusMessage != told {
			told = task.StatusMessage
			b.tell(told)
		}
		select {
		case <-ctx.Done():
			return task, ctx.Err()
		case <-time.After(time.Duration(task.PollIntervalMs) * time.Millisecond):
		}
		if task, err = s.request(ctx, "tasks/get", params{TaskID: task.TaskID}); err != nil {
			return task, err
		}
	}
	if task.Result == nil { // It was withdrawn.
		return reply{IsError: true, Content: []struct{ Text string }{{task.StatusMessage}}}, nil
	}
	return *task.Result, nil
}
