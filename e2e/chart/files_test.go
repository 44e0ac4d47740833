package chart

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPathThatAPodWouldLackIsRefused(t *testing.T) {
	t.Parallel()
	const (
		reads  = "read: {get: {credential: c}}"
		api    = "type: http, url: 'https://api.example.com', "
		folder = "type: files, " + reads + ", credentials: {c: {root: %s}}"
		mount  = "{extraVolumes: [{name: v, emptyDir: {}}], extraVolumeMounts: [{name: v, mountPath: %s}]}"
		secret = "{file: /etc/postern/secrets/secret}"
	)
	// with adds the service `more`, in the included file services/more.yaml.
	with := func(service, values string, files ...string) release {
		all := strings.Join(append(files, fmt.Sprintf("services/more.yaml: %q", "services: {more: {"+service+"}}")), ", ")
		return release{"both", values + "\ncatalog: {files: {" + all + "}}", []string{"    auth:", "    include: [services/*.yaml]\n    auth:"}}
	}
	including := func(patterns, values string) release {
		return release{"both", values + "\ncatalog: {files: {services/a.yaml: '{}'}}", []string{"    auth:", "    include: [" + patterns + "]\n    auth:"}}
	}
	readMount := func(path string) string { return "read: " + fmt.Sprintf(mount, path) }
	for name, c := range map[string]struct {
		release
		// want is empty if the chart must accept it.
		want string
	}{
		"a token":                    {with(api+reads+", credentials: {c: {bearer: {file: token}}}", ""), "services.more.credentials.c.bearer is in token, which the pod would lack"},
		"a token in no mount":        {with(api+reads+", credentials: {c: {bearer: {file: /run/token}}}", ""), "is in /run/token, which the pod would lack"},
		"a token in the Secret":      {with(api+reads+", credentials: {c: {bearer: {file: ../../secrets/token}}}", ""), ""},
		"a token below the Secret":   {with(api+reads+", credentials: {c: {bearer: {file: /etc/postern/secrets/a/token}}}", ""), "which the pod would lack"},
		"a token of an injector":     {with(api+reads+", credentials: {c: {bearer: {file: /vault/token}}}", "read: {extraPaths: [/vault/]}"), ""},
		"a token that no tool uses":  {with(api+reads+", credentials: {c: {none: true}, d: {bearer: {file: token}}}", ""), ""},
		"a token of another domain":  {with(api+reads+", credentials: {c: {bearer: {file: token}}}", "services: [shop]"), ""},
		"a token by default":         {with(api+"defaults: {read: {credential: c}}, read: {get: {does: a}}, credentials: {c: {bearer: {file: token}}}", ""), "c.bearer is in token"},
		"a token of an undo":         {with(api+"write: {do: {steps: [{undo: {credential: c}}]}}, credentials: {c: {bearer: {file: /run/token}}}", readMount("/run")), "put it in write.existingSecret"},
		"a header":                   {with(api+reads+", headers: {Tenant: {file: tenant}}, credentials: {c: {none: true}}", ""), "services.more.headers.Tenant is in tenant"},
		"a header named file":        {with(api+reads+", headers: {file: a}, credentials: {c: {none: true}}", ""), ""},
		"an authority":               {with(api+reads+", credentials: {c: {none: true, tls: {ca: ca.pem}}}", "", "ca.pem: a"), "c.tls.ca is in ca.pem"},
		"an authority beside it":     {with(api+reads+", credentials: {c: {none: true, tls: {ca: ca.pem}}}", "", "services/ca.pem: a"), ""},
		"a SQLite file":              {with("type: sqlite, "+reads+", credentials: {c: {dsn: todo.db}}", ""), "c.dsn is todo.db, which the read pod would lack"},
		"a SQLite file in a mount":   {with("type: sqlite, "+reads+", credentials: {c: {dsn: /data/todo.db}}", readMount("/data")), ""},
		"a SQLite file by variable":  {with("type: sqlite, "+reads+", credentials: {c: {dsn: {env: DB}}}", "read: {extraEnv: [{name: DB, value: /data/a.db}]}"), "c.dsn is /data/a.db"},
		"a folder":                   {with(fmt.Sprintf(folder, "policies"), ""), "c.root is policies, which the read pod would lack"},
		"a folder of catalog.files":  {with(fmt.Sprintf(folder, "policies"), "", "services/policies/a.md: a"), ""},
		"a folder above a mount":     {with(fmt.Sprintf(folder, "/docs"), readMount("/docs/hr")), ""},
		"a folder like a mount":      {with(fmt.Sprintf(folder, "/docs2"), readMount("/docs")), "c.root is /docs2"},
		"a folder of the other pod":  {with(fmt.Sprintf(folder, "/docs"), "write: "+fmt.Sprintf(mount, "/docs")), "mount it with read.extraVolumeMounts"},
		"a program":                  {with("type: mcp, command: [npx], "+reads+", credentials: {c: {none: true}}", "strict: true"), "build an image with both, and set read.image"},
		"a program in its own image": {with("type: mcp, command: [npx], "+reads+", credentials: {c: {none: true}}", "strict: true\nread: {image: a/b:1}"), ""},

		"one include of two":     {including("services/a.yaml, services/b.yaml", ""), "includes services/b.yaml, which the read pod would lack"},
		"a pattern one level up": {including("'*.yml'", ""), "includes *.yml"},
		"patterns that match":    {including("'./s*/?.yaml', 'services/[a-c].yaml', 'services/[^b].yaml'", ""), ""},
		"an absolute include":    {including("/more/a.yaml", ""), "includes /more/a.yaml"},
		"a pattern over mounts":  {including("'/more/*/tools.yaml'", readMount("/more/a")+"\nwrite: "+fmt.Sprintf(mount, "/more/a/tools.yaml")), ""},
		"an include in a mount":  {including("'/more/*.yaml'", readMount("/more")+"\nwrite: "+fmt.Sprintf(mount, "/more")), ""},

		"a key in no mount":    {release{"both", "", []string{secret, "{file: /keys/secret}"}}, "write.secret is in /keys/secret"},
		"an earlier audit key": {release{"both", "", []string{"        store:", "        previous_keys: [{file: old.pub}]\n        store:"}}, "write.audit.previous_keys[0] is in old.pub"},
		"a file of pauses":     {release{"both", "", []string{"    read:\n", "    read:\n      pauses: pauses.yaml\n"}}, "read.pauses is pauses.yaml"},
		"another service's": {release{"both", "", []string{"    services:\n", "    services:\n      more: {type: files, credentials: {c: {root: docs}}}\n",
			"credential: reader", "steps: [{service: more, credential: c}]"}}, "services.more.credentials.c.root is docs"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if out, err := c.helm(t, "template", "p"); (err == nil) != (c.want == "") || !strings.Contains(out, c.want) {
				t.Errorf("got %v, want %q:\n%.1000s", err, c.want, out)
			}
		})
	}
}
