package chart

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
)

func TestEveryCIFileLintsAndItsCatalogLoads(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(chart + "/ci/*-values.yaml")
	if len(files) == 0 {
		t.Fatal("the chart has no ci values")
	}
	for _, file := range files {
		r := release{ci: strings.TrimSuffix(filepath.Base(file), "-values.yaml")}
		t.Run(r.ci, func(t *testing.T) {
			t.Parallel()
			if out, err := r.helm(t, "lint", "--strict"); err != nil {
				t.Errorf("helm lint: %v\n%s", err, out)
			}
			if all := r.render(t); r.ci != "existing-configmap" {
				loadCatalog(t, all)
			}
		})
	}
}

// loadCatalog lays the ConfigMap out as a pod's volume does, and loads it.
func loadCatalog(t *testing.T, all objects) {
	t.Helper()
	pod := all.pod("write")
	if pod.value == nil {
		pod = all.pod("read")
	}
	volume := pod.at("volumes").items()[0].at("configMap")
	data := all["ConfigMap/"+volume.at("name").String()].at("data")
	dir := t.TempDir()
	file := save(t, dir, "postern.yaml", data.at("postern.yaml").String())
	for _, item := range volume.at("items").items() {
		save(t, dir, item.at("path").String(), data.at(item.at("key").String()).String())
	}
	loaded, err := catalog.Load(catalog.Source{File: file})
	if err != nil {
		t.Fatal(err)
	}
	if len(loaded.ReadTools())+len(loaded.WriteTools()) == 0 {
		t.Error("the catalog has no tool")
	}
}

func TestTheCatalogArrivesAsWritten(t *testing.T) {
	t.Parallel()
	r := release{ci: "both"}
	text := parse(t, readFile(t, chart+"/ci/both-values.yaml")).at("catalog", "text").String()
	text = "\ufeff" + strings.ReplaceAll(text+"x-odd: [no, 12345678901234567890, \"{{ .Values }}\", \"é\\\\\t🙂\"]\n\n", "\n", "\r\n")
	all := r.render(t, "--set-file", "catalog.text="+save(t, t.TempDir(), "postern.yaml", text))
	if got := all["ConfigMap/p-catalog"].at("data", "postern.yaml").String(); got != text {
		t.Errorf("got %q, want %q", got, text)
	}
	loadCatalog(t, all)

	checksum := func(o objects) string {
		return o["Deployment/p-write"].at("spec", "template", "metadata", "annotations", "checksum/catalog").String()
	}
	if checksum(all) == checksum(r.render(t)) {
		t.Error("a changed catalog starts no rollout")
	}
}

// The server reports these with their lines, which a template's crash would hide.
func TestACatalogOfTheWrongShapeDoesNotCrashATemplate(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"# nothing",
		"{read: 1, write: [a], services: [a], include: 3}",
		"{read: {url: 1, listen: 8080, admin: [a]}, write: {url: [a], audit: a, approvals: a, wait: [a], redis: [a]}, services: {a: 1, b: null}}",
		"{auth: {issuers: [1, {introspection: a}]}, login: {url: [a], provider: a, clients: {a: 1}, accounts: {a: 1, b: {client: [a]}}, previous_secrets: a, tls: [a]}}",
		"{include: [1, [a], '[', 'a\\('], services: {a: {type: files, command: a, headers: [a], credentials: {c: {root: [a]}}, read: {b: {credential: c, service: [a], steps: [1, {service: z, credential: {}}]}, d: {credential: c}}}}}",
		"{read: {url: {env: [a]}}, write: {approvals: {client: 1}, audit: {store: {file: 1}}}, services: {a: {type: [a], defaults: 1, read: [a], write: {b: 1, c: {timeout: {}}}, credentials: {d: 1, e: {basic: 1}}}}}",
	} {
		out, err := release{ci: "everything"}.helm(t, "template", "p", "--set-file", "catalog.text="+save(t, t.TempDir(), "postern.yaml", text))
		if err != nil && !strings.Contains(out, "execution error at (postern/templates/checks/all.yaml") {
			t.Errorf("%s: %v\n%s", text, err, out)
		}
	}
}

func TestEachServerHasItsOwnLogLevel(t *testing.T) {
	t.Parallel()
	all := release{ci: "login", values: "{read: {logLevel: debug}, login: {logLevel: error}}"}.render(t)
	for server, more := range map[string]string{"read": ", --log-level, debug", "write": "", "login": ", --log-level, error"} {
		all.pod(server).at("containers").items()[0].at("args").want(t, "[-c, /etc/postern/catalog/postern.yaml"+more+"]")
	}
}

// Helm's message for an unknown key does not say what is allowed, and that for propertyNames does.
func TestEachClosedObjectOfTheSchemaListsItsKeys(t *testing.T) {
	t.Parallel()
	var walk func(path string, n node)
	walk = func(path string, n node) {
		if n.at("additionalProperties").value == false {
			var listed []string
			for _, name := range n.at("propertyNames", "enum").items() {
				listed = append(listed, name.String())
			}
			slices.Sort(listed)
			if keys := slices.Sorted(maps.Keys(n.at("properties").fields())); !slices.Equal(listed, keys) {
				t.Errorf("%s lists %v, and has %v", path, listed, keys)
			}
		} else if n.at("properties").value != nil && path != "/definitions/named/items" {
			t.Errorf("%s is open", path)
		}
		for key := range n.fields() {
			walk(path+"/"+key, n.at(key))
		}
	}
	walk("", parse(t, readFile(t, chart+"/values.schema.json")))
}

func TestServicesReachEachServer(t *testing.T) {
	t.Parallel()
	all, some := release{ci: "both"}.render(t), release{ci: "both", values: `services: [shop, "007"]`}.render(t)
	for _, server := range []string{"read", "write"} {
		all.pod(server).at("containers").items()[0].at("args").want(t, `[-c, /etc/postern/catalog/postern.yaml]`)
		some.pod(server).at("containers").items()[0].at("args").want(t, `[-c, /etc/postern/catalog/postern.yaml, --services, "shop,007"]`)
	}
}
