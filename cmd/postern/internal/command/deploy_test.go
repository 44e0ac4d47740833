package command_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

const deployedShop = `# The shop.
services:
  shop:
    type: postgres
    credentials:
      reader: {dsn: {env: READER_DSN}}
      writer: {dsn: {env: WRITER_DSN}}
    read:
      list: {does: List., credential: reader, sql: SELECT id FROM orders ORDER BY id}
    write:
      open: {does: Open., credential: writer, sql: INSERT INTO orders DEFAULT VALUES}
`

func deploy(t *testing.T, status int, more ...string) string {
	t.Helper()
	stdout, stderr := run(t, status, append([]string{"deploy", "prod", "--host", "mcp.example.com", "--issuer", "https://login.example.com"}, more...)...)
	return stdout + stderr
}

func contentOf(path string) string { return string(must(os.ReadFile(path))) }

func secretOf(t *testing.T, server string) map[string]string {
	t.Helper()
	var secret struct {
		Data map[string]string `yaml:"stringData"`
	}
	if err := yaml.Unmarshal([]byte(contentOf("prod/secrets/"+server+".yaml")), &secret); err != nil {
		t.Fatal(err)
	}
	return secret.Data
}

func TestDeployKeepsKeysPrivateAndNeverReplacesOne(t *testing.T) {
	box := newSandbox(t)
	write(t, "postern.yaml", deployedShop)
	printed := deploy(t, 0)
	wantText(t, printed, "READER_DSN  shop.reader.dsn", "REDIS_URL", "deploy/sql/audit.sql", "nobody may yet", "kubectl apply -f prod/secrets")
	wantText(t, contentOf("prod/catalog/postern.yaml"), "  grants:\n  - if: \"true\"\n    scopes: ['shop:read']\nread:")
	if got := contentOf("prod/catalog/tools.yaml"); got != deployedShop {
		t.Errorf("the author's file became:\n%s", got)
	}
	first := secretOf(t, "write")

	// The operator fills in a value and replaces a key, and the author moves a login and adds a proof.
	for server, key := range map[string]string{"read": "READER_DSN", "write": "REDIS_URL"} {
		file := "prod/secrets/" + server + ".yaml"
		write(t, file, strings.NewReplacer(key+`: ""`, key+": hunter2 # mine", strings.TrimSpace(first["secret"]), "rotated").Replace(contentOf(file)))
	}
	write(t, "prod/site.yaml", "# mine")
	write(t, "postern.yaml", strings.NewReplacer("READER_DSN", "VIEWER_DSN", "ORDER BY id", "LIMIT 1, returns: {kind: one}, proves: {name: order}").Replace(deployedShop))
	printed += deploy(t, 0, "--writers", `"a" in caller.groups`) + deploy(t, 0, "--writers", `"a" in caller.groups`, "--json")
	wantText(t, printed, "Remove from prod/secrets/read.yaml\n  READER_DSN", `"unused":["READER_DSN"]`)
	wantText(t, contentOf("prod/values.yaml"), "VIEWER_DSN", "proof_key", `"a" in caller.groups`)
	wantText(t, contentOf("prod/secrets/write.yaml"), "REDIS_URL: hunter2 # mine")
	read, second := secretOf(t, "read"), secretOf(t, "write")
	if second["secret"] != "rotated\n" || second["audit.pem"] != first["audit.pem"] || contentOf("prod/site.yaml") != "# mine" {
		t.Error("the second run changed a key, or the operator's file")
	}
	if len(read) != 3 || len(read["proof_key"]) < 32 || read["proof_key"] != second["proof_key"] {
		t.Errorf("the read server's Secret has %d keys, want its two logins and the write server's proof_key", len(read))
	}
	run(t, 0, "check", "-c", "prod/catalog/postern.yaml")

	public := printed + contentOf("prod/values.yaml")
	for _, secret := range []string{"hunter2", "PRIVATE KEY", first["secret"][:32], read["proof_key"][:32]} {
		if strings.Contains(public, secret) {
			t.Error("a secret is in the output or the values")
		}
	}
	for _, name := range []string{".", "read.yaml", "write.yaml", "keys", "keys/secret"} {
		if mode := must(os.Stat(filepath.Join("prod/secrets", name))).Mode(); mode&0o077 != 0 {
			t.Errorf("secrets/%s has the mode %v", name, mode)
		}
	}
	wantText(t, contentOf("prod/secrets/.gitignore"), "*\n")
	wantFiles(t, box.temp)

	// A clone has no keys, and new ones would replace those in the cluster.
	if err := os.RemoveAll("prod/secrets"); err != nil {
		t.Fatal(err)
	}
	if got := deploy(t, 0); !strings.Contains(got, "no Secret was written") || strings.Contains(got, "kubectl") {
		t.Errorf("in a clone, got:\n%s", got)
	}
	wantFiles(t, "prod", "catalog", "servers.yaml", "site.yaml", "values.yaml")
	run(t, 0, "keygen", "prod/secrets/keys")
	deploy(t, 0)
	wantFiles(t, "prod/secrets", ".gitignore", "keys", "read.yaml", "write.yaml")
}

func TestDeployKeepsTheAuthorsSectionsButForWhatIsLocal(t *testing.T) {
	newSandbox(t)
	write(t, "team/postern.yaml", `include: [../shared/*.yaml]
limits: {tools: 50}
auth:
  issuers: [{url: https://login.example.com, introspection: {id: a, secret: {read: {env: R}, write: {env: W}}}}]
  grants: [{if: '"a" in caller.groups', scopes: [shop:read, shop:open]}]
write:
  url: http://localhost:8081/mcp
  listen: 127.0.0.1:1
  redis: redis://:hunter2@localhost
  secret: hunter2
  audit: {store: "sqlite:audit.db", signing_key: {file: keys/audit.pem}}
  key_ttl: 2d
`)
	write(t, "shared/my shop.yaml", "\ufeff"+strings.ReplaceAll(deployedShop, "\n", "\r\n"))
	write(t, "prod/servers.yaml", "write: {notify: {env: WEBHOOK}, key_ttl: 3d}")
	wantText(t, deploy(t, 0, "-c", "team/postern.yaml"), "write.listen, write.url, write.redis, write.secret, write.audit.", "WEBHOOK")
	values := contentOf("prod/values.yaml")
	wantText(t, values, "limits: {tools: 50}", "key_ttl: 3d", "introspection:", `"a" in caller.groups`, "myxshop.yaml")
	if strings.Contains(values, "hunter2") || strings.Contains(values, "localhost") {
		t.Errorf("the values keep what is local:\n%s", values)
	}
	if read, write := contentOf("prod/secrets/read.yaml"), contentOf("prod/secrets/write.yaml"); !strings.Contains(read, " R:") || strings.Contains(read, " W:") || !strings.Contains(write, " W:") {
		t.Error("each server must be asked for its own introspection secret")
	}
	run(t, 0, "check", "-c", "prod/catalog/postern.yaml")

	wantText(t, deploy(t, 1, "-c", "team/postern.yaml", "--writers", "true"), "leave out --writers")
	wantText(t, deploy(t, 1, "-c", "team/postern.yaml", "--release", "other"), "give the --release of the first run")
	wantText(t, deploy(t, 1, "-c", "prod/catalog/postern.yaml"), "name the catalog that you edit")
	for servers, want := range map[string]string{
		"write: {key_tll: 3d}":     "prod/servers.yaml:1:9: unknown key `key_tll`",
		"write: {secret: hunter2}": "prod/servers.yaml:1:17: write.secret is a secret",
		"read: null":               "would add or remove a server",
		"[a]":                      "a mapping is expected",
	} {
		write(t, "prod/servers.yaml", servers)
		wantText(t, deploy(t, 1, "-c", "team/postern.yaml"), want)
	}
	if contentOf("prod/values.yaml") != values {
		t.Error("a run that failed changed the values")
	}
}

func TestDeploySaysWhatCannotGoToAPod(t *testing.T) {
	const (
		api   = "type: http, url: 'https://api.example.com', read: {get: {does: Get., credential: c, http: {path: /}}}, "
		files = "type: files, read: {get: {does: Get., credential: c, file: a.json}}, "
		query = "read: {get: {does: Get., credential: c, sql: SELECT 1}}, "
		child = "type: mcp, command: [npx, a], write: {set: {does: Set., credential: c, mcp: {tool: a}}}, credentials: {c: {env: "
	)
	for service, c := range map[string]struct {
		status int
		want   string
	}{
		query + "type: sqlite, credentials: {c: {dsn: todo.db}}":                                   {1, "more.c.dsn is a SQLite file of this machine"},
		query + "type: sqlite, credentials: {c: {dsn: {env: DB}}}":                                 {0, "a SQLite file, at the path that you give"},
		query + "type: postgres, credentials: {c: {dsn: 'postgres://a:hunter2@db/a'}}":             {1, "more.c.dsn may hold a password"},
		query + "type: mysql, credentials: {c: {dsn: 'a:hunter2@tcp(db)/a'}}":                      {1, "more.c.dsn may hold a password"},
		query + "type: postgres, credentials: {c: {dsn: 'postgres://a@[::1]/a'}}":                  {1, "more.c.dsn is on loopback"},
		query + "type: postgres, credentials: {c: {dsn: {env: WRITER_DSN}}}":                       {1, "the read server would hold a login that writes"},
		query + "type: postgres, credentials: {c: {dsn: {env: AUDIT_DSN}}}":                        {1, "also the key of write.audit.store"},
		files + "credentials: {c: {root: policies}}":                                               {1, "more.c.root is a folder of this machine"},
		files + "credentials: {c: {root: /policies}}":                                              {0, "more.c.root is /policies: give it to the pods with read.extraVolumes"},
		api + "credentials: {c: {bearer: {file: token}}}":                                          {1, "more.c.bearer is in a file of this machine"},
		api + "credentials: {c: {bearer: {file: /etc/postern/secrets/token}}}":                     {0, "token  "},
		api + "credentials: {c: {bearer: {file: /etc/postern/secrets/login_secret}}}":              {1, "one of the servers' own keys"},
		api + "credentials: {c: {none: true, tls: {ca: ca.pem}}}":                                  {1, "more.c.tls.ca is in a file of this machine"},
		api + "credentials: {c: {none: true}, unused: {header: {name: A, value: hunter2}}}":        {1, "more.unused.header.value is a secret"},
		api + "credentials: {c: {none: true}}, headers: {Tenant: {env: TENANT}}":                   {0, "more.headers.Tenant"},
		strings.Replace(api, "api.example.com", "localhost", 1) + "credentials: {c: {none: true}}": {1, "more.url is on loopback"},

		"type: mcp, command: [npx, a], read: {get: {does: Get., credential: c, mcp: {tool: a}}}, credentials: {c: {env: {PATH: {env: PATH}}}}": {0, "more.command runs npx"},

		api + "credentials: {c: {none: true}}, headers: {X-Api-Key: hunter2}": {1, "more.headers.X-Api-Key is a secret"},
		child + "{GITHUB_TOKEN: hunter2}}}":                                   {1, "more.c.env.GITHUB_TOKEN is a secret"},
		child + "{DB: 'postgres://a:hunter2@db/a'}}}":                         {1, "more.c.env.DB is a secret"},
		child + "{MAX_TOKENS: '5'}}}":                                         {0, "more.command runs npx"},
	} {
		newSandbox(t)
		write(t, "postern.yaml", deployedShop+"  more: {"+service+"}\n")
		got := deploy(t, c.status)
		if wantText(t, got, c.want); strings.Contains(got, "hunter2") || strings.Contains(got, "  PATH ") {
			t.Errorf("got too much:\n%s", got)
		}
		if c.status != 0 {
			wantText(t, got, "postern.yaml:12:")
			wantFiles(t, ".", "postern.yaml")
		}
	}
}

func TestDeployRefusesBadFlagsAndFoldersOfOthers(t *testing.T) {
	newSandbox(t)
	write(t, "postern.yaml", deployedShop)
	for _, flag := range []string{
		"--host=", "--host=https://mcp.example.com", "--host=a.example.com:443", "--host=localhost", "--host=192.0.2.1", "--host=a\nb",
		"--issuer=", "--issuer=http://login.example.com", "--issuer=https://127.0.0.1", "--issuer=https://a:hunter2@login.example.com",
		"--release=1", "--writers=caller.grups",
	} {
		name, _, _ := strings.Cut(flag, "=")
		if got := deploy(t, 2, flag); !strings.Contains(got, "postern: "+name) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s", flag, got)
		}
	}
	wantFiles(t, ".", "postern.yaml")
	for _, name := range []string{"values.yaml", "catalog/a.yaml"} {
		newSandbox(t)
		write(t, "postern.yaml", deployedShop)
		write(t, "prod/"+name, "mine")
		wantText(t, deploy(t, 1), "is not one that this command wrote")
		wantText(t, contentOf("prod/"+name), "mine")
	}

	newSandbox(t)
	write(t, "postern.yaml", deployedShop+strings.Repeat("#\n", 1<<19))
	wantText(t, deploy(t, 1), "ConfigMap holds 1 MiB")
	write(t, "postern.yaml", deployedShop)
	wantText(t, deploy(t, 0, "--login"), "redirect URI https://mcp.example.com/login/callback")
	write(t, "prod/secrets/read.yaml", "stringData: {A: *hunter2}")
	if got := deploy(t, 1); !strings.Contains(got, "read.yaml:1: this is not valid YAML") || strings.Contains(got, "hunter2") {
		t.Errorf("got %s", got)
	}
}
