package mcp

import (
	"context"
	"fmt"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/postern-mcp/postern/internal/catalog/uripattern"
	"github.com/postern-mcp/postern/internal/value"
)

// Resource is a view of a tool. To read it is to call the tool, with the URI's
// variables and Args for its arguments.
type Resource struct {
	// MediaType is empty if only a result can tell it.
	Name, Description, MediaType string
	URI                          *uripattern.Pattern
	Args                         value.Object
	// Tool is the name of one of the endpoint's read-only tools.
	Tool string
}

// view is a resource with its tool.
type view struct {
	Resource
	tool *Tool
	// route is a URI that mcp-go is sure to find: the resource's own, with any variables left empty.
	route string
}

// resources finds a resource by its URI.
type resources struct {
	// listed has them all, by the URI or the template that a list shows.
	listed map[string]*view
	// templates has the most specific first, since the first that matches wins.
	templates []*view
}

func newResources(all []Resource, tools map[string]*Tool) (*resources, error) {
	r := &resources{listed: map[string]*view{}}
	for _, resource := range all {
		v := &view{Resource: resource, tool: tools[resource.Tool]}
		if v.URI == nil || v.tool == nil || !v.tool.ReadOnly {
			return nil, fmt.Errorf("the resource %q needs a URI and a read-only tool", v.Name)
		}
		r.listed[v.URI.String()] = v
		if v.isTemplate() {
			r.templates = append(r.templates, v)
		}
	}
	slices.SortStableFunc(r.templates, func(a, b *view) int { return len(b.URI.Outline()) - len(a.URI.Outline()) })
	return r, nil
}

func (v *view) isTemplate() bool { return len(v.URI.Variables()) > 0 }

func (r *resources) find(uri string) (target, bool) {
	if v := r.listed[uri]; v != nil && !v.isTemplate() {
		return v.target(nil), true
	}
	for _, v := range r.templates {
		if variables, ok := v.URI.Match(uri); ok {
			return v.target(variables), true
		}
	}
	return target{}, false
}

func (v *view) target(variables value.Object) target {
	return target{tool: v.tool, scopes: []string{v.tool.Scope}, sent: value.JSON(slices.Concat(v.Args, variables)), view: v}
}

// addTo registers the resources and the templates with mcp-go.
func (r *resources) addTo(s *server.MCPServer) {
	for uri, v := range r.listed {
		if !v.isTemplate() {
			v.route = uri
			s.AddResource(mcp.Resource{URI: uri, Name: v.Name, Description: v.Description, MIMEType: v.MediaType}, readResource)
			continue
		}
		// Every uripattern is a template of RFC 6570, so neither call fails.
		template := mcp.NewResourceTemplate(uri, v.Name, mcp.WithTemplateDescription(v.Description), mcp.WithTemplateMIMEType(v.MediaType))
		v.route, _ = template.URITemplate.Expand(nil)
		s.AddResourceTemplate(template, readResource)
	}
}

// hooks filters the lists, for which mcp-go has no option, and routes each read.
func (r *resources) hooks() *server.Hooks {
	var hooks server.Hooks
	hooks.AddAfterListResources(func(ctx context.Context, _ any, _ *mcp.ListResourcesRequest, list *mcp.ListResourcesResult) {
		list.Resources = slices.DeleteFunc(list.Resources, func(listed mcp.Resource) bool { return r.hidden(ctx, listed.URI) })
	})
	hooks.AddAfterListResourceTemplates(func(ctx context.Context, _ any, _ *mcp.ListResourceTemplatesRequest, list *mcp.ListResourceTemplatesResult) {
		list.ResourceTemplates = slices.DeleteFunc(list.ResourceTemplates, func(listed mcp.ResourceTemplate) bool { return r.hidden(ctx, listed.URITemplate.Raw()) })
	})
	// find has matched the URI already. mcp-go tries templates in no fixed order,
	// and none of them would match a value with an unescaped "@" or space.
	hooks.AddBeforeReadResource(func(ctx context.Context, _ any, request *mcp.ReadResourceRequest) {
		request.Params.URI = delegationOf(ctx).exchange.view.route
	})
	return &hooks
}

func (r *resources) hidden(ctx context.Context, listed string) bool {
	t, caller := r.listed[listed].tool, delegationOf(ctx).caller
	return !caller.Holds(t.Scope) || t.Visible != nil && !t.Visible(caller)
}

func readResource(ctx context.Context, _ mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
	return handle(ctx, (*exchange).contents)
}
