package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/text/suggest"
)

func namesOf(tools []*catalog.Tool) (names []string) {
	for _, t := range tools {
		names = append(names, t.Name)
	}
	return names
}

// checkToolName fails unless one of the servers has the tool.
func checkToolName(c *catalog.Catalog, name string) error {
	names := append(namesOf(c.Tools()), c.OwnTools()...)
	if slices.Contains(names, name) {
		return nil
	}
	if nearest, ok := nearestName(name, names); ok {
		return fmt.Errorf("%s has no tool %q; did you mean %s?", c.File, name, nearest)
	}
	return fmt.Errorf("%s has no tool %q; 'postern tools' lists them", c.File, name)
}

// nearestName also finds a tool by its key, which is how the catalog shows it.
func nearestName(name string, names []string) (string, bool) {
	if at := slices.IndexFunc(names, func(full string) bool { return strings.HasSuffix(full, "_"+name) }); at >= 0 {
		return names[at], true
	}
	return suggest.Nearest(name, names)
}
