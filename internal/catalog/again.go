package catalog

import (
	"context"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Again loads a second copy of the catalog, less its tests, and reads no file.
func (c *Catalog) Again() (*Catalog, error) { return Load(Source{File: c.File, from: c}) }

// Excerpt is Again with just the named tools, and those that prove what they require. So a command that runs a few
// tools does not pay for all. It returns c itself where the other tools matter: for one of OwnTools, which are made
// from every write, and for a tool that reads the caller's scopes, as `postern dev` gives a caller those of every tool.
func (c *Catalog) Excerpt(names ...string) (*Catalog, error) {
	only := map[*Tool]bool{}
	for names = slices.Clone(names); len(names) > 0; names = names[1:] {
		t := c.Tool(names[0])
		if t == nil || slices.ContainsFunc(t.Expressions, readsScopes) {
			return c, nil
		}
		if !only[t] && t.Requires != nil {
			names = append(names, t.Requires.Provers...)
		}
		only[t] = true
	}
	return Load(Source{File: c.File, from: c, only: only})
}

func readsScopes(e *expr.Expr) bool {
	return Uses(e.Uses()).Touch("caller", "scopes") || Uses(e.Uses()).Touch("caller", "claims", "scope")
}

type loadedKey struct{}

// Loaded returns a context under which a server starts on a copy of c, and does not read its files again.
func Loaded(ctx context.Context, c *Catalog) context.Context {
	return context.WithValue(ctx, loadedKey{}, c)
}

// In returns the source as a server starts on it under ctx.
func (s Source) In(ctx context.Context) Source {
	s.from, _ = ctx.Value(loadedKey{}).(*Catalog)
	return s
}

// yaml returns the catalog as one document. If only is set, that has those tools and the services which they use.
func (c *Catalog) yaml(only map[*Tool]bool) *yamldoc.Node {
	used := map[*Service]bool{}
	for t := range only {
		used[t.Service] = true
		for _, step := range t.AllSteps() {
			if step.Credential != nil {
				used[step.Credential.Service] = true
			}
		}
	}
	root := c.Written.Keys.Without(func(e yamldoc.Entry) bool { return e.Name == "include" || e.Name == "tests" })
	services := root.Without(func(yamldoc.Entry) bool { return true })
	for _, s := range c.Services {
		switch entry := (yamldoc.Entry{Name: s.Name, Key: s.Written.Key, Value: s.Written.Keys}); {
		case only == nil:
			services = services.With(entry)
		case used[s]:
			entry.Value = s.yaml(only)
			services = services.With(entry)
		}
	}
	return root.With(yamldoc.Entry{Name: "services", Key: root, Value: services})
}

func (s *Service) yaml(only map[*Tool]bool) *yamldoc.Node {
	kept := map[*yamldoc.Node]bool{}
	for t := range only {
		kept[t.declared] = kept[t.declared] || t.Service == s
	}
	keys := s.Written.Keys.Without(func(e yamldoc.Entry) bool { return e.Name == "resources" || e.Name == "prompts" })
	for _, side := range []yamldoc.Entry{keys.Entry("read"), keys.Entry("write")} {
		if side.Key != nil {
			side.Value = side.Value.Without(func(e yamldoc.Entry) bool { return !kept[e.Key] })
			keys = keys.With(side)
		}
	}
	return keys
}
