package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

const keyArgument = "idempotency_key"

// toolbox is the tools of several MCP servers.
type toolbox struct {
	servers     []*client.Client
	byName      map[string]tool
	definitions []anthropic.ToolUnionParam
}

type tool struct {
	server *client.Client
	writes bool
}

type result struct {
	text    string
	isError bool
}

func failure(format string, a ...any) result { return result{fmt.Sprintf(format, a...), true} }

// connect adds a server's tools.
func (b *toolbox) connect(ctx context.Context, url, token string) error {
	server, err := client.NewStreamableHttpClient(url,
		transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + token}), transport.WithHTTPTimeout(2*time.Minute))
	if err != nil {
		return err
	}
	b.servers = append(b.servers, server)
	if err := server.Start(ctx); err != nil {
		return err
	}
	hello := mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "postern-example-host", Version: "1"}}
	if _, err := server.Initialize(ctx, mcp.InitializeRequest{Params: hello}); err != nil {
		return err
	}
	list, err := server.ListTools(ctx, mcp.ListToolsRequest{})
	if err != nil {
		return err
	}
	for _, t := range list.Tools {
		b.add(server, t)
	}
	return nil
}

func (b *toolbox) add(server *client.Client, t mcp.Tool) {
	if b.byName == nil {
		b.byName = map[string]tool{}
	}
	readOnly := t.Annotations.ReadOnlyHint != nil && *t.Annotations.ReadOnlyHint
	b.byName[t.Name] = tool{server, !readOnly}
	if !readOnly {
		// Keys and order are the host's business, so the model is not offered them.
		delete(t.InputSchema.Properties, keyArgument)
		delete(t.InputSchema.Properties, "after")
	}
	b.definitions = append(b.definitions, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
		Name:        t.Name,
		Description: anthropic.String(t.Description),
		InputSchema: param.Override[anthropic.ToolInputSchemaParam](t.InputSchema),
	}})
}

// call runs one tool. Whatever goes wrong is a result, for the model to read.
func (b *toolbox) call(ctx context.Context, use anthropic.ToolUseBlock) result {
	t, found := b.byName[use.Name]
	var arguments map[string]json.RawMessage // Raw, so that numbers keep their digits.
	if !found || json.Unmarshal(use.Input, &arguments) != nil || arguments == nil {
		return failure("Not run: name one of the tools, and give it an object.")
	}
	if t.writes {
		arguments[keyArgument], _ = json.Marshal(use.ID) // A string always encodes.
	}
	request := mcp.CallToolRequest{Params: mcp.CallToolParams{Name: use.Name, Arguments: arguments}}
	reply, err := t.server.CallTool(ctx, request)
	if err != nil {
		// The reply may have been lost. Under the same key, asking again repeats no effect.
		reply, err = t.server.CallTool(ctx, request)
	}
	if err != nil {
		return failure("No answer came, so it is not known whether this call ran. Tell the user. (%v)", err)
	}
	var text strings.Builder
	for _, content := range reply.Content {
		text.WriteString(mcp.GetTextFromContent(content))
	}
	return result{text.String(), reply.IsError}
}

func (b *toolbox) close() {
	for _, server := range b.servers {
		_ = server.Close() // The servers keep no session, so nothing is lost.
	}
}
