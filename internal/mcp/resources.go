package mcp

import (
	"fmt"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog/uripattern"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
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

type view struct {
	Resource
	tool *Tool
}

// resources finds a resource by its URI.
type resources struct {
	fixed map[string]view
	// templates has the most specific first, since the first that matches wins.
	templates []view
}

func newResources(all []Resource, tools map[string]*Tool) (*resources, error) {
	r := &resources{fixed: map[string]view{}}
	for _, resource := range all {
		switch v := (view{resource, tools[resource.Tool]}); {
		case v.URI == nil || v.tool == nil || !v.tool.ReadOnly:
			return nil, fmt.Errorf("the resource %q needs a URI and a read-only tool", v.Name)
		case len(v.URI.Variables()) == 0:
			r.fixed[v.URI.String()] = v
		default:
			r.templates = append(r.templates, v)
		}
	}
	slices.SortStableFunc(r.templates, func(a, b view) int { return len(b.URI.Outline()) - len(a.URI.Outline()) })
	return r, nil
}

func (r *resources) find(uri string) (view, target, bool) {
	if v, ok := r.fixed[uri]; ok {
		return v, v.target(uri, nil), true
	}
	for _, v := range r.templates {
		if variables, ok := v.URI.Match(uri); ok {
			return v, v.target(uri, variables), true
		}
	}
	return view{}, target{}, false
}

func (v view) target(uri string, variables value.Object) target {
	return target{
		tool:     v.tool,
		scopes:   []string{v.tool.Scope},
		sent:     value.JSON(slices.Concat(v.Args, variables)),
		resource: v.Name,
		members: func(_ *exchange, result tool.Result) ([]byte, error) {
			entries, err := v.contents(uri, result)
			list := make(value.List, len(entries))
			for i, entry := range entries {
				list[i] = entry
			}
			return member("contents", list), err
		},
	}
}

func (v view) listed(uriKey string) listed {
	entry := texts(uriKey, v.URI.String(), "name", v.Name, "description", v.Description)
	if v.MediaType != "" {
		entry = entry.With("mimeType", value.String(v.MediaType))
	}
	return listed{name: v.Name, scopes: []string{v.tool.Scope}, visible: v.tool.Visible, encoded: value.JSON(entry)}
}

// lists returns resources/list and resources/templates/list.
func (r *resources) lists() (fixed, templates *lists) {
	var fixedEntries, templateEntries []listed
	for _, v := range r.fixed {
		fixedEntries = append(fixedEntries, v.listed("uri"))
	}
	for _, v := range r.templates {
		templateEntries = append(templateEntries, v.listed("uriTemplate"))
	}
	return newLists("resources", fixedEntries), newLists("resourceTemplates", templateEntries)
}
