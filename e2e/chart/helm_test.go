// Package chart tests what the Helm chart renders and refuses. It needs helm and no cluster.
package chart

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const chart = "../../helm/postern"

// release is an install named "p".
type release struct {
	// ci may name a file of the chart's ci folder, and values is YAML laid over it.
	ci, values string
	// edit is pairs of old and new text, replaced in the ci file.
	edit []string
}

func (r release) helm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var base string
	if r.ci != "" {
		base = readFile(t, filepath.Join(chart, "ci", r.ci+"-values.yaml"))
	}
	for pair := range slices.Chunk(r.edit, 2) {
		if !strings.Contains(base, pair[0]) {
			t.Fatalf("the values %s have no %q", r.ci, pair[0])
		}
		base = strings.Replace(base, pair[0], pair[1], 1)
	}
	dir := t.TempDir()
	args = append(args, chart, "-f", save(t, dir, "base.yaml", base), "-f", save(t, dir, "more.yaml", r.values))
	cmd := exec.CommandContext(t.Context(), testbed.Program(t, "helm", "run `make test`, which installs it"), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(dir, "none"))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// render returns the release's objects by "Kind/name".
func (r release) render(t *testing.T, args ...string) objects {
	t.Helper()
	out, err := r.helm(t, append([]string{"template", "p"}, args...)...)
	if err != nil {
		t.Fatalf("helm template: %v\n%s", err, out)
	}
	all := objects{}
	for decoder := yaml.NewDecoder(strings.NewReader(out)); ; {
		var object node
		if err := decoder.Decode(&object.value); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		name := fmt.Sprintf("%s/%s", object.at("kind"), object.at("metadata", "name"))
		if _, twice := all[name]; twice {
			t.Fatalf("%s is rendered twice", name)
		}
		all[name] = object
	}
}

type objects map[string]node

func (o objects) pod(server string) node {
	return o["Deployment/p-"+server].at("spec", "template", "spec")
}

// node is any part of a manifest.
type node struct{ value any }

func parse(t *testing.T, text string) (n node) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &n.value); err != nil {
		t.Fatal(err)
	}
	return n
}

func (n node) at(keys ...string) node {
	for _, key := range keys {
		n = node{n.fields()[key]}
	}
	return n
}

func (n node) fields() map[string]any {
	fields, _ := n.value.(map[string]any)
	return fields
}

func (n node) items() (items []node) {
	list, _ := n.value.([]any)
	for _, item := range list {
		items = append(items, node{item})
	}
	return items
}

func (n node) String() string { return fmt.Sprint(n.value) }

// want compares n with some YAML. Maps print with their keys sorted.
func (n node) want(t *testing.T, text string) {
	t.Helper()
	if want := parse(t, text); n.String() != want.String() {
		t.Errorf("got  %s\nwant %s", n, want)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func save(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}
