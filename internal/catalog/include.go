package catalog

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// included returns the services of the files that `include` names.
func (l *loader) included(patterns *yamldoc.Node) []yamldoc.Entry {
	var services []yamldoc.Entry
	for _, pattern := range patterns.Items() {
		for _, file := range l.matchingFiles(pattern) {
			if l.inputs.has(file) {
				continue
			}
			content, err := l.inputs.read(file)
			if err != nil {
				pattern.Errorf("%v; include only files that can be read", err)
				continue
			}
			root := config.Only(withoutExtensions(yamldoc.Parse(file, content, &l.problems)), "version services tests")
			l.catalog.documents = append(l.catalog.documents, root)
			checkVersion(root)
			services = append(services, root.Get("services").Entries()...)
			l.includedTests = append(l.includedTests, root.Get("tests").Items()...)
		}
	}
	return services
}

func (l *loader) matchingFiles(pattern *yamldoc.Node) []string {
	text := pattern.Text()
	if text == "" {
		return nil
	}
	if strings.Contains(text, "**") {
		pattern.Errorf("** does not search every folder here; list each level, as services/*.yaml and services/*/*.yaml")
		return nil
	}
	if !filepath.IsAbs(text) {
		// The catalog's own folder may have a name that reads as a pattern.
		text = filepath.Join(strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(pattern.Dir()), text)
	}
	l.inputs.patterns = append(l.inputs.patterns, text)
	files, err := glob(text)
	if err != nil || len(files) == 0 {
		pattern.Errorf("no file matches %s; correct the pattern, which starts from this file's folder", pattern.Text())
	}
	return files
}

func glob(pattern string) ([]string, error) {
	files, err := filepath.Glob(pattern)
	if !isHidden(pattern) {
		// As in a shell, * passes over what editors and macOS leave beside a file.
		files = slices.DeleteFunc(files, isHidden)
	}
	return files, err
}

// identity is one name for a file, however a pattern spells it.
func identity(file string) string {
	if absolute, err := filepath.Abs(file); err == nil {
		return absolute
	}
	return file
}

func isHidden(file string) bool { return strings.HasPrefix(filepath.Base(file), ".") }
