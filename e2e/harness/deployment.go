package harness

import (
	"bufio"
	"cmp"
	"errors"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Options describe a deployment. Only Services is required.
type Options struct {
	// Services is a catalog file with a `services:` section. It is a
	// text/template over Database, so {{.Dialect}} is a service's type.
	Services string
	// Database is READER_DSN to the read server and WRITER_DSN to the write server.
	Database *Database
	// Settings sets keys of the catalog by path, such as "write.lease".
	Settings map[string]any
	// Origin is the scheme and host of both public URLs. By default each is the
	// address of the server's first replica.
	Origin string
	// Provider defaults to a shared one.
	Provider *Provider
	// Login puts postern-login between the provider and the servers.
	Login bool
	// Audit defaults to a new database on the shared PostgreSQL server.
	Audit *Database
	// RedisURL and AuditStore name stores that the test runs itself. The
	// deployment's Redis or Audit is then nil.
	RedisURL, AuditStore string
}

// Deployment is a folder with a catalog and keys, and the stores that they name.
type Deployment struct {
	Dir         string
	Read, Write *Role
	// Login and LoginRedis are nil unless Options.Login is set.
	Login      *Role
	LoginRedis *testbed.RedisServer
	Provider   *Provider
	Database   *Database
	Audit      *Database
	Redis      *testbed.RedisServer
}

// Deploy prepares a deployment. It starts neither server.
func Deploy(t testing.TB, options Options) *Deployment {
	t.Helper()
	d := &Deployment{Dir: t.TempDir(), Provider: options.Provider, Database: options.Database, Audit: options.Audit}
	if d.Provider == nil {
		d.Provider = sharedProvider(t)
	}
	if options.AuditStore == "" {
		if d.Audit == nil {
			d.Audit = NewDatabase(t, PostgreSQL, "")
		}
		options.AuditStore = d.Audit.AuditStore()
	}
	if options.RedisURL == "" {
		d.Redis = testbed.Redis(t)
		options.RedisURL = d.Redis.URL()
	}

	d.Read, d.Write = d.newRole(t, "read", options.Origin, "/read/mcp"), d.newRole(t, "write", options.Origin, "/write/mcp")
	d.Write.Env = []string{"REDIS_URL=" + options.RedisURL, "AUDIT_DSN=" + options.AuditStore}
	if d.Database != nil {
		d.Read.Env = append(d.Read.Env, "READER_DSN="+d.Database.Reader)
		d.Write.Env = append(d.Write.Env, "WRITER_DSN="+d.Database.Writer)
	}
	if options.Login {
		d.addLogin(t, options.Origin)
	}

	d.SetSettings(t, options.Settings)
	d.SetServices(t, options.Services)
	d.Postern(t, "keygen", "keys").Succeeded(t)
	return d
}

func (d *Deployment) newRole(t testing.TB, name, origin, path string) *Role {
	addr := testbed.FreeAddr(t)
	url := cmp.Or(origin, "http://"+addr) + path
	return &Role{URL: url, deployment: d, binary: "postern-" + name, unusedAddr: addr}
}

type object = map[string]any

// catalog returns all but the services. Addresses come from the environment, so
// that replicas share the file.
func (d *Deployment) catalog(settings object) object {
	server := func(role *Role) object {
		return object{
			"url":        role.URL,
			"listen":     object{"env": "LISTEN"},
			"admin":      object{"env": "ADMIN"},
			"rate_limit": object{"per_second": 10000, "burst": 10000},
		}
	}
	write := server(d.Write)
	maps.Copy(write, object{
		"redis":  object{"env": "REDIS_URL"},
		"secret": object{"file": "keys/secret"},
		"audit":  object{"store": object{"env": "AUDIT_DSN"}, "signing_key": object{"file": "keys/audit.pem"}},
	})
	catalog := object{
		"version": 1,
		"include": []string{"services.yaml"},
		"read":    server(d.Read),
		"write":   write,
	}
	if d.Login != nil {
		catalog["login"] = d.loginSection()
	} else {
		catalog["auth"] = object{"issuers": []object{{"url": d.Provider.URL}}}
	}
	for path, value := range settings {
		set(catalog, path, value)
	}
	return catalog
}

func set(section object, path string, value any) {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		section[key] = value
		return
	}
	child, ok := section[key].(object)
	if !ok {
		child = object{}
		section[key] = child
	}
	set(child, rest, value)
}

// SetSettings writes postern.yaml, as Options.Settings does.
func (d *Deployment) SetSettings(t testing.TB, settings map[string]any) {
	t.Helper()
	d.WriteFile(t, "postern.yaml", encode(t, d.catalog(settings)))
}

// SetServices writes services.yaml from a template, as Options.Services does.
func (d *Deployment) SetServices(t testing.TB, services string) {
	t.Helper()
	parsed, err := template.New("services").Parse(services)
	Must(t, err)
	var text strings.Builder
	Must(t, parsed.Execute(&text, d.Database))
	d.WriteFile(t, "services.yaml", text.String())
}

// WriteFile writes a file into the deployment's folder.
func (d *Deployment) WriteFile(t testing.TB, name, text string) {
	t.Helper()
	Must(t, os.WriteFile(filepath.Join(d.Dir, name), []byte(text), 0o600))
}

// Postern runs the CLI in the deployment's folder, with the write server's environment.
func (d *Deployment) Postern(t testing.TB, args ...string) Exit {
	t.Helper()
	return Run(t, d.command(t, "postern", d.Write.Env, args...))
}

// Records exports the audit chain.
func (d *Deployment) Records(t testing.TB) []JSON {
	t.Helper()
	return Lines(t, d.Postern(t, "audit", "export", "-c", "postern.yaml").Succeeded(t))
}

// Stream is Postern for a command that may outlast the tests' patience. It must succeed, and each line goes to a function.
func (d *Deployment) Stream(t testing.TB, each func(line []byte), args ...string) {
	t.Helper()
	var stderr strings.Builder
	cmd := d.command(t, "postern", d.Write.Env, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	Must(t, err)
	defer stdout.Close()
	Must(t, cmd.Start())
	lines := bufio.NewScanner(stdout)
	for lines.Buffer(nil, math.MaxInt32); lines.Scan(); {
		each(lines.Bytes())
	}
	if err := errors.Join(lines.Err(), cmd.Wait()); err != nil {
		t.Fatalf("postern %q: %v\n%s", args, err, &stderr)
	}
}

// Verify runs `postern audit verify` on the audit store.
func (d *Deployment) Verify(t testing.TB) Exit {
	t.Helper()
	return d.Postern(t, "audit", "verify", "--key", "keys/audit.pub", "-c", "postern.yaml")
}

// command inherits no variable, so a server has only the secrets that it is given.
func (d *Deployment) command(t testing.TB, binary string, env []string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t, binary), args...)
	cmd.Dir = d.Dir
	cmd.Env = slices.Concat([]string{"HOME=" + d.Dir}, env)
	return cmd
}
