package mcp

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Listed is a tool as its upstream describes it, for a catalog's author.
type Listed struct {
	Name, Pin string
	ReadOnly  bool
	// Definition is the entry of tools/list, less the secrets that the upstream was given.
	Definition value.Object
	// Flaw is why the tool cannot be called, if it cannot.
	Flaw string
}

// Tools fetches the list afresh, and returns each tool once, in the upstream's
// order. Its error is worded for an operator, and holds no secret.
func (c *Client) Tools(ctx context.Context) ([]Listed, error) {
	held, err := c.pool.acquire(ctx, tool.Caller{})
	if err != nil {
		return nil, err
	}
	defer c.pool.release(held)
	var listed []Listed
	definitions := toolList{}
	var names []string
	err = held.connection.eachTool(ctx, tool.Caller{}, c.limits, func(entry jsontext.Value, hide redactor) {
		known := len(definitions)
		if name, fields := definitions.add(entry, c.limits); len(definitions) > known {
			shown, _ := hide.within(fields).(value.Object)
			names, listed = append(names, name), append(listed, Listed{Name: hide(name), Definition: shown})
		}
	})
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		d := definitions[name]
		listed[i].Pin, listed[i].ReadOnly, listed[i].Flaw = d.pin, d.readOnly, d.flaw
		if listed[i].Name != name {
			listed[i].Flaw = "has a secret in its name"
		}
	}
	return listed, nil
}
