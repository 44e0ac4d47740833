package mcp

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// greeting is what an upstream says of itself while connecting, in either era.
type greeting struct{ Capabilities, Instructions jsontext.Value }

// Extras names what the upstream offers beside its tools: any of "resources", "prompts" and "instructions".
func (c *Client) Extras(ctx context.Context) ([]string, error) {
	held, err := c.pool.acquire(ctx, tool.Caller{})
	if err != nil {
		return nil, err
	}
	defer c.pool.release(held)
	// Some SDKs declare every capability, so only a list that is known to be empty counts as none.
	lists := func(method string) bool {
		var page struct {
			Resources, ResourceTemplates, Prompts []jsontext.Value
			NextCursor                            string
		}
		_, err := held.connection.fetch(ctx, request{method: method, params: value.Object{}}, &page)
		if refusal, refused := errors.AsType[*Refusal](err); refused && refusal.Code == mcp.METHOD_NOT_FOUND {
			return false
		}
		return err != nil || page.NextCursor != "" || len(page.Resources)+len(page.ResourceTemplates)+len(page.Prompts) > 0
	}
	var declared struct{ Resources, Prompts *struct{} }
	said := held.connection.greeting
	_ = json.Unmarshal(said.Capabilities, &declared, lenient) // What cannot be read is not declared.
	var extras []string
	if declared.Resources != nil && (lists(string(mcp.MethodResourcesList)) || lists(string(mcp.MethodResourcesTemplatesList))) {
		extras = append(extras, "resources")
	}
	if declared.Prompts != nil && lists(string(mcp.MethodPromptsList)) {
		extras = append(extras, "prompts")
	}
	if said.Instructions.Kind() == '"' && len(said.Instructions) > len(`""`) {
		extras = append(extras, "instructions")
	}
	return extras, nil
}
