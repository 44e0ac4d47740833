package catalog

import (
	"slices"

	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// keepServices drops every service that is not named. A step keeps its own
// hold on the credential that it uses, whichever service has it.
func (l *loader) keepServices(root *yamldoc.Node, names []string) {
	if len(names) == 0 || len(l.problems) > 0 {
		return
	}
	c := l.catalog
	var known []string
	var kept []*Service
	for _, service := range c.Services {
		if known = append(known, service.Name); slices.Contains(names, service.Name) {
			kept = append(kept, service)
		} else {
			c.leftOut = append(c.leftOut, service)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			root.Errorf("--services names `%s`, and the catalog has no such service; %s", name, yamldoc.Instead(name, known))
		}
	}
	c.Services = kept
}

// LeavesOut reports whether the tool belongs to a service that Source.Services does not name.
func (c *Catalog) LeavesOut(tool string) bool {
	return slices.ContainsFunc(c.leftOut, func(s *Service) bool {
		return slices.ContainsFunc(s.Tools, func(t *Tool) bool { return t.Name == tool })
	})
}
