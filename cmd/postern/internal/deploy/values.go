package deploy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/internal/catalog"
)

func (p *plan) secretName(server string) string { return p.Release + "-" + server }

// values returns those of the chart that follow from the catalog.
func (p *plan) values() (string, error) {
	root := encoded(object{"strict": true})
	for _, server := range []string{read, write, login} {
		section := object{"enabled": p.runs(server)}
		if p.runs(server) {
			section["existingSecret"], section["route"] = p.secretName(server), object{"enabled": true}
		}
		if server == write && p.at("write.approvals") != nil {
			section["approvals"] = object{"route": object{"enabled": true}}
		}
		root.Content = append(root.Content, text(server), encoded(section))
	}
	files := mapping()
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		if name != mainFile {
			files.Content = append(files.Content, text(name), text(p.files[name]))
		}
	}
	root.Content = append(root.Content, text("catalog"), mapping(text("text"), text(p.files[mainFile]), text("files"), files))
	values, err := format(root)
	return stamp + values, err
}

func mapping(pairs ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: pairs}
}

// site returns the values that only the operator knows. The chart refuses each that is left empty and is needed.
func (p *plan) site() string {
	var site strings.Builder
	fmt.Fprintf(&site, `# Yours to edit: the chart's values for your cluster. helm/postern/values.yaml lists them all.

# Where you pushed the images, such as registry.example.com/platform.
image: {registry: "", tag: ""}

# An empty className is the cluster's default. For the Gateway API, write `+"`gateway`"+` in place of this.
ingress: {enabled: true, className: "", tlsSecret: %s}
`, p.secretName("tls"))
	if p.runs(read) {
		site.WriteString(`
read:
  networkPolicy:
    # DNS and port 443 are open. Name each other backend, so as to leave out Redis and the audit database:
    # [{to: [{ipBlock: {cidr: 10.0.5.0/24}}], ports: [{port: 5432}]}]
    egress: []
`)
	}
	return site.String()
}

// readDatabases names the services whose database the read server must reach.
func (p *plan) readDatabases() (names []string) {
	for _, t := range p.authored.ReadTools() {
		for _, step := range t.AllSteps() {
			if c := step.Credential; c != nil && (c.Service.Type == catalog.Postgres || c.Service.Type == catalog.MySQL) {
				names = append(names, c.Service.Name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
