// Package catalog turns a team's YAML into checked declarations. It compiles
// every schema, expression and statement, and opens no secret or connection,
// so a catalog that loads is ready to serve and `check` needs nothing.
package catalog

import (
	"slices"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Problem is one fault in a catalog.
type Problem = yamldoc.Problem

// Problems is the error that lists them all.
type Problems = yamldoc.Problems

// Source says where a catalog comes from.
type Source struct {
	File string
	// Overrides is YAML laid over the file key by key. A null removes a key.
	Overrides []byte
	// Services, if it names any, are the only ones that are kept. The whole catalog is still checked.
	Services []string
	// from, if set, is a catalog whose YAML stands in for the files. With only, no other tool of it is loaded.
	from *Catalog
	only map[*Tool]bool
}

// Catalog is a whole, valid catalog. It does not change once it is loaded.
type Catalog struct {
	// Adjusted is set if its tools may not be what their files say. Its server then takes up no work that others left.
	Adjusted bool
	// DryRun is an adjustment: a write only says what it would do, and the server sends no change of any kind.
	DryRun bool
	// documents are its files as they were parsed.
	documents []*yamldoc.Node
	inputs    *Inputs
	config.Settings
	File string
	// Digest is of the bytes of its files and its overrides, wherever those lie.
	Digest   string
	Services []*Service
	Tests    []*Test
	// Warnings are things to look at that do not stop the catalog from serving.
	Warnings Problems
	Waived   []Waived
	Written  *Written

	leftOut []*Service
}

// Tools returns the read tools, and then the write tools.
func (c *Catalog) Tools() []*Tool { return slices.Concat(c.ReadTools(), c.WriteTools()) }

// Tool returns the tool with this full name, or nil.
func (c *Catalog) Tool(name string) *Tool {
	for _, service := range c.Services {
		if at := slices.IndexFunc(service.Tools, func(t *Tool) bool { return t.Name == name }); at >= 0 {
			return service.Tools[at]
		}
	}
	return nil
}

// ReadTools returns the read server's tools, in the order written.
func (c *Catalog) ReadTools() []*Tool { return c.tools(true) }

// WriteTools returns the write server's tools, in the order written.
func (c *Catalog) WriteTools() []*Tool { return c.tools(false) }

// OwnTools names the tools that the write server adds to those.
func (c *Catalog) OwnTools() []string {
	switch tools := c.WriteTools(); {
	case slices.ContainsFunc(tools, func(t *Tool) bool { return t.Approval != nil }):
		return []string{GetOperation, Withdraw}
	case len(tools) > 0:
		return []string{GetOperation}
	default:
		return nil
	}
}

func (c *Catalog) tools(readOnly bool) []*Tool {
	var tools []*Tool
	for _, service := range c.Services {
		for _, t := range service.Tools {
			if t.ReadOnly == readOnly {
				tools = append(tools, t)
			}
		}
	}
	return tools
}

// ForgetSource frees the YAML, which only the author's commands read once the catalog has loaded.
func (c *Catalog) ForgetSource() {
	if c.Adjusted {
		return
	}
	for _, document := range c.documents {
		document.Forget()
	}
	// These point to nodes, and to copies of mappings with the defaults filled in.
	for _, service := range slices.Concat(c.Services, c.leftOut) {
		for _, t := range service.Tools {
			for _, e := range t.Expressions {
				e.DeclaredAt(nil)
			}
			for _, step := range t.AllSteps() {
				step.declared = nil
			}
			t.Written, t.Expressions = nil, nil
		}
	}
}
