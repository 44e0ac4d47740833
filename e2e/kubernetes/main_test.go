// Package kubernetes tests the Helm chart on a real API server. There is no
// kubelet, so node_test.go runs each pod's container as a local process.
package kubernetes

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/e2e/harness"
)

const (
	chart = "../../helm/postern"
	// exampleIssuer is the issuer in the chart's ci values.
	exampleIssuer = "https://login.example.com"
	// exampleTracker is where people have accounts.
	exampleTracker = "https://tracker.example.com"
	// exampleInternal is where the servers get their tokens.
	exampleInternal = "http://postern-login:8084"
	// exampleLogin is their postern-login.
	exampleLogin = "https://mcp.example.com/login"
)

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

// object is a manifest or a set of values that a test writes.
type object = map[string]any

func encode(t testing.TB, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	harness.Must(t, err)
	return string(data)
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(data)
}

func readYAML[T any](t testing.TB, path string) (value T) {
	t.Helper()
	harness.Must(t, yaml.Unmarshal([]byte(readFile(t, path)), &value))
	return value
}

func valuesFile(name string) string { return filepath.Join(chart, "ci", name+"-values.yaml") }

// eachValuesFile runs a parallel subtest for each of the chart's ci values.
func eachValuesFile(t *testing.T, test func(t *testing.T, values string)) {
	t.Parallel()
	files, _ := filepath.Glob(valuesFile("*"))
	if len(files) == 0 {
		t.Fatal("the chart has no ci values")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), "-values.yaml"), func(t *testing.T) {
			t.Parallel()
			test(t, file)
		})
	}
}
