package deploy

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/text/textfile"
)

// maxCatalogBytes is what a ConfigMap holds.
const maxCatalogBytes = 1 << 20

// planFiles copies the author's files, and adds a main one that has the sections and includes them.
func (p *plan) planFiles(inputs []string) error {
	p.files = map[string]string{mainFile: ""}
	var names []string
	size := 0
	for i, file := range inputs {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		source := textfile.Decode(content)
		if i == 0 {
			source = includable(source)
		}
		name := p.nameOf(file)
		p.files[name], names, size = source, append(names, name), size+len(source)
	}
	root := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{text("include"), encoded(names)}}
	for _, key := range rootKeys {
		if section := p.at(key); section != nil {
			root.Content = append(root.Content, text(key), toYAML(section))
		}
	}
	main, err := format(root)
	if err != nil {
		return err
	}
	p.files[mainFile] = stamp + main
	if size += len(stamp + main); size > maxCatalogBytes {
		return fmt.Errorf("the catalog has %d bytes, and the chart's ConfigMap holds 1 MiB; split it into catalogs of fewer tools, each a release of its own", size)
	}
	return p.loadProduction()
}

// loadProduction holds the files to all that a server would.
func (p *plan) loadProduction() error {
	dir, err := os.MkdirTemp("", "postern-deploy-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := writeTree(dir, p.files); err != nil {
		return err
	}
	if p.production, err = catalog.Load(catalog.Source{File: filepath.Join(dir, mainFile)}); err != nil {
		return fmt.Errorf("the production catalog would not load, so nothing was written; see that %s leaves what it needs:\n%s",
			p.path(serversFile), strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), ""))
	}
	return nil
}

// notPlain is what the chart does not take in a part of a path.
var notPlain = regexp.MustCompile(`^[^A-Za-z0-9]+|[^-.\w]+|__+|_+$`)

// nameOf keeps a file's path from the catalog's folder, as nearly as a ConfigMap's key can.
func (p *plan) nameOf(file string) string {
	relative, err := filepath.Rel(filepath.Dir(p.Catalog), file)
	if err != nil || !filepath.IsLocal(relative) || len(relative) > 100 {
		relative = fmt.Sprintf("%.100s", filepath.Base(file))
	}
	parts := strings.Split(filepath.ToSlash(relative), "/")
	for i, part := range parts {
		parts[i] = notPlain.ReplaceAllString(part, "x")
	}
	name := path.Join(parts...)
	if name == mainFile {
		name = "tools.yaml"
	}
	for n, first := 2, name; p.files[name] != ""; n++ {
		name = fmt.Sprintf("%d-%s", n, path.Base(first))
	}
	return name
}

// includable returns the author's main file less the keys that only a main file may have.
func includable(source string) string {
	var problems yamldoc.Problems
	root := yamldoc.Parse("", []byte(source), &problems)
	isMoved := func(e yamldoc.Entry) bool { return e.Name == "include" || slices.Contains(rootKeys, e.Name) }
	if !slices.ContainsFunc(root.Entries(), isMoved) {
		return source
	}
	startsMoved := map[int]bool{}
	for _, e := range root.Entries() {
		startsMoved[e.Key.Problem("").Line] = isMoved(e)
	}
	var kept strings.Builder
	moved := false
	for i, line := range slices.Collect(strings.Lines(source)) {
		if starts, isKey := startsMoved[i+1]; isKey {
			moved = starts
		}
		if !moved {
			kept.WriteString(line)
		}
	}
	want := root.Without(isMoved)
	if same(yamldoc.Parse("", []byte(kept.String()), &problems), want) {
		return kept.String()
	}
	// Lines do not part the keys of JSON, nor an alias from its anchor.
	rewritten, _ := format(toYAML(want)) // What was read as YAML can be written as YAML.
	return rewritten
}
