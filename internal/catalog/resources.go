package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/catalog/uripattern"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Resource is a view of a read tool: to read it is to call the tool.
type Resource struct {
	Name        string
	Description string
	// URI holds a variable for each argument that the reader chooses, and Args the others.
	URI  *uripattern.Pattern
	Args value.Object
	Tool *Tool
}

// Resources returns the read server's resources, in the order written.
func (c *Catalog) Resources() []*Resource {
	var all []*Resource
	for _, service := range c.Services {
		all = append(all, service.Resources...)
	}
	return all
}

// IsText reports whether a result of this kind is made from one text.
func (k Kind) IsText() bool { return k == Document || k == Text }

// MediaType is that of a resource whose tool returns this kind. An upstream's blocks each have their own.
func (k Kind) MediaType() string {
	switch k {
	case Document:
		return "text/markdown"
	case Text:
		return "text/plain"
	case Raw:
		return ""
	default:
		return "application/json"
	}
}

func (l *loader) loadResources(nodes map[*Service]*yamldoc.Node) {
	uris := map[string]*yamldoc.Node{}
	l.eachNamed(nodes, "resources", func(service *Service, name string, entry yamldoc.Entry) {
		n := entry.Value.Only("description", "tool", "args", "uri")
		r := &Resource{Name: name, Tool: service.findReadTool(n.Need("tool", "name one of the service's read tools"))}
		r.Description = strings.TrimSpace(n.Need("description", "say in one sentence what the resource holds").Text())
		r.URI = loadURI(service, entry, n.Get("uri"))
		if r.URI == nil || r.Tool == nil || r.Tool.Args == nil {
			return
		}
		if r.Tool.Requires != nil {
			n.Get("tool").Errorf("%s needs a proof, which the reading of a resource cannot carry; offer it through the tool alone", r.Tool.Name)
		}
		at := cmp.Or(n.Get("uri"), entry.Key)
		if earlier := uris[r.URI.Outline()]; earlier != nil {
			at.Breaks(rule.NameCollision, "%s cannot be told from the URI at %s; give one of them another `uri`", r.URI, earlier.Place())
		}
		uris[r.URI.Outline()] = at
		r.loadArguments(n.Get("args"))
		r.checkVariables(at)
		service.Resources = append(service.Resources, r)
	})
}

// eachNamed visits the entries under a key of every service, with their full
// names. Each such key is a namespace of its own, with the same rules as the tools'.
func (l *loader) eachNamed(nodes map[*Service]*yamldoc.Node, key string, visit func(*Service, string, yamldoc.Entry)) {
	taken, count := map[string]*yamldoc.Node{}, 0
	for _, service := range l.catalog.Services {
		for _, entry := range nodes[service].Get(key).Entries() {
			name := service.Name + "_" + entry.Name
			switch count++; {
			case count > l.catalog.Limits.Tools:
				entry.Key.Errorf("the catalog has more than %d %s; split it, or raise `limits.tools`", l.catalog.Limits.Tools, key)
				return
			case !config.PortableName.MatchString(service.Name):
				// The fault is noted where it lies.
			case !config.PortableName.MatchString(name):
				entry.Key.Breaks(rule.NameRejected, "clients reject the name %q; use at most 64 letters, digits, _ and -", name)
			case taken[name] != nil:
				entry.Key.Breaks(rule.NameCollision, "the name %s is already taken at %s; rename one of them", name, taken[name].Place())
			case !entry.Value.IsMapping():
				entry.Key.Errorf("each entry of `%s` is a mapping; indent its keys under its name", key)
			default:
				taken[name] = entry.Key
				visit(service, name, entry)
			}
		}
	}
}

// findReadTool takes a tool's key under `read`, or its full name.
func (s *Service) findReadTool(n *yamldoc.Node) *Tool {
	name := n.Text()
	if name == "" {
		return nil
	}
	var keys []string
	writes := false
	for _, t := range s.Tools {
		switch named := t.declared.RawText() == name || t.Name == name; {
		case named && t.ReadOnly:
			return t
		case named:
			writes = true
		case t.ReadOnly:
			keys = append(keys, t.declared.RawText())
		}
	}
	if writes {
		n.Breaks(rule.ChangeUnderRead, "`%s` is a write tool, and reading a resource must change nothing; name a read tool", name)
	} else {
		n.Errorf("%s has no read tool `%s`; %s", s.Name, name, yamldoc.Instead(name, keys))
	}
	return nil
}

func loadURI(service *Service, entry yamldoc.Entry, own *yamldoc.Node) *uripattern.Pattern {
	if own != nil {
		return config.Compiled(own, uripattern.Parse)
	}
	// A scheme cannot hold _, and clients put it in lower case.
	scheme := strings.ToLower(strings.ReplaceAll(service.Name, "_", "-"))
	uri, err := uripattern.Parse(scheme + "://" + entry.Name)
	if err != nil {
		entry.Key.Errorf("%s cannot start a URI; give the resource a `uri`", service.Name)
	}
	return uri
}

func (r *Resource) loadArguments(n *yamldoc.Node) {
	for _, entry := range n.Entries() {
		fixed := value.Field{Name: entry.Name, Value: entry.Value.Value()}
		r.Args = append(r.Args, fixed)
		_, declared := r.argument(entry.Name)
		switch err := r.Tool.Args.Check(fixed); {
		case err != nil:
			entry.Key.Errorf("%s would refuse this: %s", r.Tool.Name, tool.AsError(err).Message)
		case slices.Contains(r.URI.Variables(), entry.Name):
			entry.Key.Errorf("`%s` is also a variable of the URI; remove it from one of them", entry.Name)
		case !declared && (entry.Name != "limit" || r.Tool.Returns.Kind != List):
			entry.Key.Errorf("`%s` picks a part, and a resource starts at the top and gives all that fits; remove it", entry.Name)
		}
	}
}

// checkVariables sees that the URI and the fixed arguments make a whole call.
func (r *Resource) checkVariables(at *yamldoc.Node) {
	var names []string
	for _, a := range r.Tool.Args.Summaries() {
		names = append(names, a.Name)
		if _, fixed := r.Args.Lookup(a.Name); a.Required && !fixed && !slices.Contains(r.URI.Variables(), a.Name) {
			at.Errorf("%s needs `%s`; give it under `args`, or as {%[2]s} in `uri`", r.Tool.Name, a.Name)
		}
	}
	for _, name := range r.URI.Variables() {
		switch a, declared := r.argument(name); {
		case !declared:
			at.Errorf("%s has no argument `%s`; %s", r.Tool.Name, name, yamldoc.Instead(name, names))
		case a.Sensitive:
			at.Errorf("`%s` is sensitive, and a URI travels in headers and logs; offer it through the tool alone", name)
		}
	}
}

func (r *Resource) argument(name string) (args.Summary, bool) {
	for _, a := range r.Tool.Args.Summaries() {
		if a.Name == name {
			return a, true
		}
	}
	return args.Summary{}, false
}
