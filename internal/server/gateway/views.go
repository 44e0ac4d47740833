package gateway

import "github.com/postern-mcp/postern/internal/mcp"

func (o Options) resources() []mcp.Resource {
	served := make([]mcp.Resource, len(o.Resources))
	for i, r := range o.Resources {
		served[i] = mcp.Resource{
			Name: r.Name, Description: r.Description, MediaType: r.Tool.Returns.Kind.MediaType(),
			URI: r.URI, Args: r.Args, Tool: r.Tool.Name,
		}
	}
	return served
}

func (o Options) prompts() []mcp.Prompt {
	served := make([]mcp.Prompt, len(o.Prompts))
	for i, p := range o.Prompts {
		served[i] = mcp.Prompt{Name: p.Name, Description: p.Description, Scopes: p.Scopes, Args: p.Args, Text: p.Text, Attach: p.Attached}
	}
	return served
}
