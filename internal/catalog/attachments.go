package catalog

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// Attached returns the URIs of the resources that the prompt attaches.
func (p *Prompt) Attached(ctx context.Context, arguments value.Object) ([]string, error) {
	var uris []string
	for _, template := range p.attach {
		uri, err := fillURI(ctx, template, value.Object{{Name: "args", Value: arguments}})
		if err != nil {
			return nil, err
		}
		if uri != "" {
			uris = append(uris, uri)
		}
	}
	return uris, nil
}

// fillURI keeps each value in its place. It returns "" if one is absent.
func fillURI(ctx context.Context, template *expr.Template, vars value.Object) (string, error) {
	var uri strings.Builder
	parts := template.Parts()
	isWhole := !slices.ContainsFunc(parts, func(part expr.Part) bool { return part.Text != "" })
	for _, part := range parts {
		uri.WriteString(part.Text)
		if part.Expr == nil {
			continue
		}
		switch v, err := part.Expr.Optional(ctx, vars); {
		case err != nil || v == nil:
			return "", err
		case isWhole:
			uri.WriteString(value.Text(v))
		default:
			uri.WriteString(strings.ReplaceAll(url.QueryEscape(value.Text(v)), "+", "%20"))
		}
	}
	return uri.String(), nil
}

func (l *loader) loadAttachments(n *yamldoc.Node, scope *expr.Scope) []*expr.Template {
	var templates []*expr.Template
	for _, item := range n.Items() {
		template := config.Compiled(item, scope.Template)
		templates = append(templates, template)
		// A resource that is at fault is missing from the list.
		if len(l.problems) > 0 || strings.Contains(item.Text(), "${") {
			continue
		}
		matches := func(r *Resource) bool {
			_, ok := r.URI.Match(item.Text())
			return ok
		}
		if !slices.ContainsFunc(l.catalog.Resources(), matches) {
			item.Errorf("no resource of the catalog has this URI; declare one under `resources`, or correct it")
		}
	}
	return templates
}
