package kubernetes

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

// wantSecretsApart searches each container for the value of every server's
// secrets. It must find all of its own server's, and none of another's but
// those of which its own Secret has a copy.
func (s site) wantSecretsApart(t *testing.T, pods map[string]*pod) {
	t.Helper()
	for server, p := range pods {
		held := p.holdings(t)
		for _, sidecar := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers[1:]) {
			maps.Copy(held, p.node.layOut(t, p.podManifest, sidecar).holdings(t))
		}
		for owner, secrets := range s.secrets {
			for key, value := range secrets {
				var places []string
				for place, text := range held {
					if strings.Contains(text, strings.TrimSpace(value)) {
						places = append(places, place)
					}
				}
				if s.secrets[server][key] != value && places != nil {
					t.Errorf("the %s pod holds the %s server's %s in %q", server, owner, key, places)
				}
				if owner == server && len(places) != 2 {
					t.Errorf("the %s pod holds its %s in %q, want a file and a variable", server, key, places)
				}
			}
		}
	}
}

// holdings returns the container's arguments, variables and files, by place.
func (p *pod) holdings(t testing.TB) map[string]string {
	t.Helper()
	held := map[string]string{p.Name + "'s command": strings.Join(slices.Concat(p.Command, p.Args), " ")}
	for name, value := range p.env {
		held[p.Name+"'s $"+name] = value
	}
	harness.Must(t, filepath.WalkDir(p.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			held[p.Name+"'s "+strings.TrimPrefix(path, p.root)] = readFile(t, path)
		}
		return err
	}))
	return held
}
