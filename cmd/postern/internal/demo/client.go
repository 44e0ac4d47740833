package demo

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/tool"
)

// connection is an MCP client of one server.
type connection struct {
	name string
	*client.Client
}

// answer has what the tour reads of any result or error.
type answer struct {
	Error *tool.Error `json:"error"`

	Total int64 `json:"total"`
	Sums  struct {
		DueCents int64 `json:"due_cents"`
	} `json:"sums"`
	Items      []item `json:"items"`
	NextCursor string `json:"next_cursor"`
	Hint       string `json:"hint"`

	Summary  string `json:"summary"`
	Sections []struct {
		ID    string `json:"id"`
		Title string `json:"title"`
	} `json:"sections"`
	Text string `json:"text"`

	Name  string `json:"name"`
	Proof string `json:"proof"`

	Status       string         `json:"status"`
	OperationID  string         `json:"operation_id"`
	Reason       string         `json:"reason"`
	Deduplicated bool           `json:"deduplicated"`
	Result       jsontext.Value `json:"result"`
}

// item is an invoice or a customer.
type item struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	DueCents int64  `json:"due_cents"`
	DaysLate int64  `json:"days_late"`

	Name        string `json:"name"`
	Plan        string `json:"plan"`
	OpenTickets int64  `json:"open_tickets"`
}

func (a answer) refusedAs(code tool.Code) bool { return a.Error != nil && a.Error.Code == code }

func connect(ctx context.Context, name, url, token string) (connection, error) {
	c, err := client.NewStreamableHttpClient(url, transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + token}))
	if err != nil {
		return connection{}, err
	}
	if err = c.Start(ctx); err == nil {
		hello := mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "postern-demo", Version: "1"}}
		_, err = c.Initialize(ctx, mcp.InitializeRequest{Params: hello})
	}
	if err != nil {
		return connection{}, errors.Join(fmt.Errorf("connect to the %s server: %w", name, err), c.Close())
	}
	return connection{name, c}, nil
}

// call returns an error only where the protocol does. A tool's is in the answer.
func (c connection) call(ctx context.Context, name string, arguments jsontext.Value) (answer, error) {
	result, err := c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: name, Arguments: arguments}})
	if err != nil {
		return answer{}, err
	}
	if len(result.Content) != 1 {
		return answer{}, fmt.Errorf("%s answered with %d blocks of content, not one", name, len(result.Content))
	}
	var a answer
	if err := json.Unmarshal([]byte(mcp.GetTextFromContent(result.Content[0])), &a); err != nil {
		return answer{}, fmt.Errorf("read the answer of %s: %w", name, err)
	}
	if result.IsError != (a.Error != nil) {
		return answer{}, fmt.Errorf("the answer of %s disagrees with its isError", name)
	}
	return a, nil
}

func (c connection) resource(ctx context.Context, uri string) (*mcp.TextResourceContents, error) {
	result, err := c.ReadResource(ctx, mcp.ReadResourceRequest{Params: mcp.ReadResourceParams{URI: uri}})
	if err != nil {
		return nil, err
	}
	if len(result.Contents) == 1 {
		if text, ok := mcp.AsTextResourceContents(result.Contents[0]); ok {
			return text, nil
		}
	}
	return nil, fmt.Errorf("%s is not one text", uri)
}

func (c connection) prompt(ctx context.Context, name string, arguments map[string]string) (string, error) {
	result, err := c.GetPrompt(ctx, mcp.GetPromptRequest{Params: mcp.GetPromptParams{Name: name, Arguments: arguments}})
	if err != nil {
		return "", err
	}
	if len(result.Messages) != 1 {
		return "", fmt.Errorf("%s has %d messages, not one", name, len(result.Messages))
	}
	return mcp.GetTextFromContent(result.Messages[0].Content), nil
}
