package mcp_test

import (
	"context"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func attaching(t *testing.T, uri string) *fixture {
	f := newFixture(t, withViews, func(o *mcp.Options) {
		o.Prompts[0].Attach = func(context.Context, value.Object) ([]string, error) { return []string{uri}, nil }
	})
	f.signIn("user-1", "a", "b")
	return f
}

const roomOne = `"arguments":{"room":"Room 1"}`

func TestAnUpstreamsBlocksKeepTheirTypesInAResourceAndAPrompt(t *testing.T) {
	f := attaching(t, "t://n/one")
	f.run = func(context.Context, tool.Call, value.Object) (tool.Result, error) {
		return tool.Result{Content: []byte(`[{"type":"image","mimeType":"image/png","data":"AAAA"},{"type":"text","text":"Hi."},
			{"type":"resource","resource":{"uri":"x://y","blob":"BBBB"}},{"type":"resource_link","uri":"x://z"}]`)}, nil
	}
	f.ask(modern, "resources/read", "t://n/one").Want(t,
		"result.contents.0.blob", "AAAA", "result.contents.0.mimeType", "image/png", "result.contents.1.text", "Hi.",
		"result.contents.2.uri", "t://n/one", "result.contents.2.mimeType", "application/octet-stream", "result.contents.3.mimeType", "application/json")
	f.ask(modern, "prompts/get", "book", roomOne).Want(t,
		"result.messages.0.content.type", "image", "result.messages.0.content.data", "AAAA",
		"result.messages.2.content.resource.blob", "BBBB", "result.messages.4.content.text", `{"room":"Room 1"}`)
}

func TestAnAttachmentIsReadAsTheCaller(t *testing.T) {
	for uri, code := range map[string]string{"closed://all": "forbidden", "t://n/0": "invalid_arguments", "other://x": "not_found"} {
		f := attaching(t, uri)
		f.ask(modern, "prompts/get", "book", roomOne).Want(t, "error.data.code", code)
		f.want(0)
	}

	f := attaching(t, "t://n/7")
	f.run = func(context.Context, tool.Call, value.Object) (tool.Result, error) {
		return tool.Result{}, tool.Errorf(tool.Rejected, "No.").Because(tool.Errorf(tool.Internal, "bad pin hunter2"))
	}
	f.ask(modern, "prompts/get", "book", roomOne).Want(t, "error.data.code", "rejected")
	if lines := f.calls(); len(lines) != 2 || lines[0]["resource"] != "number" || lines[0]["caller"] != "user-1" || strings.Contains(f.log.String(), "hunter2") {
		t.Errorf("got the log %s", &f.log)
	}
}
