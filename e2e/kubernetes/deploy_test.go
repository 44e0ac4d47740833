package kubernetes

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

// inGuide returns the first group of a pattern's first match in the guide to production.
func inGuide(t testing.TB, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(readFile(t, "../../docs/guides/production.md"))
	if match == nil {
		t.Fatalf("nothing in the guide matches %s", pattern)
	}
	return match[1]
}

// The guide's commands, on its own catalog and two more that have no section of a server's.
func TestFromDevToPodsByTheGuide(t *testing.T) {
	t.Parallel()
	type values struct {
		Catalog struct {
			Text  string
			Files map[string]string
		}
	}
	shop := readYAML[values](t, valuesFile("everything")).Catalog.Files["services/shop.yaml"] + `
      close:
        does: Close an order.
        credential: writer
        approval: {by: '"finance" in approver.groups'}
        sql: DELETE FROM payments WHERE id = 1
`
	withAccounts := readYAML[values](t, valuesFile("login")).Catalog.Text
	withAccounts = "login:\n" + withAccounts[strings.Index(withAccounts, "  accounts:"):strings.Index(withAccounts, "\nread:")] + withAccounts[strings.Index(withAccounts, "\nservices:"):]

	for name, c := range map[string]struct {
		files map[string]string
		keys  map[string]string
		then  func(*testing.T, site, *node)
	}{
		"the guide's catalog": {
			map[string]string{"postern.yaml": inGuide(t, "(?s)```yaml\n(.*?)```")},
			map[string]string{"read": "SHOP_READER_DSN", "write": "AUDIT_DSN REDIS_URL SHOP_WRITER_DSN audit.pem secret"},
			func(*testing.T, site, *node) {},
		},
		"proofs and pages": {
			map[string]string{"postern.yaml": "include: [services/*.yaml]\n", "services/shop.yaml": shop},
			map[string]string{
				"read":  "SHOP_READER_DSN proof_key",
				"write": "AUDIT_DSN PAGES_CLIENT_ID PAGES_CLIENT_SECRET REDIS_URL SHOP_WRITER_DSN audit.pem proof_key secret",
			},
			func(t *testing.T, s site, n *node) {
				n.wantAProofToPass(t, s)
				link := n.client(t, "write", nil).Call("shop_close", `{"idempotency_key":"closing-of-order-1"}`).Error(t, "approval_required").Get("details.url").Text()
				if !strings.HasPrefix(link, "https://mcp.example.com/approvals/") {
					t.Errorf("got the link %q, want one to the pages", link)
				}
				s.kubectl(t, "", "get", "ingress", release+"-write-approvals").Succeeded(t)
			},
		},
		"accounts": {
			map[string]string{"postern.yaml": withAccounts},
			map[string]string{
				"read":  "SHOP_READER_DSN read_accounts",
				"write": "AUDIT_DSN REDIS_URL SHOP_WRITER_DSN audit.pem secret write_accounts",
				"login": "LOGIN_REDIS_URL PROVIDER_CLIENT_ID PROVIDER_CLIENT_SECRET TRACKER_READ_SECRET TRACKER_WRITE_SECRET login_secret read_accounts write_accounts",
			},
			func(t *testing.T, _ site, n *node) { n.wantLinksToConnect(t) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, dir := newBackends(t), t.TempDir()
			known := map[string]string{
				"PAGES_CLIENT_ID": "postern-pages", "PAGES_CLIENT_SECRET": s.secrets["write"]["PAGES_SECRET"],
				"PROVIDER_CLIENT_ID": s.secrets["login"]["CLIENT_ID"], "PROVIDER_CLIENT_SECRET": s.secrets["login"]["CLIENT_SECRET"],
			}
			for _, data := range s.secrets {
				maps.Copy(known, data)
			}
			for name, text := range c.files {
				writeFile(t, filepath.Join(dir, name), text)
			}
			postern := func(args string) string {
				cmd := exec.Command("sh", "-c", `exec "$0" `+args, harness.Binary(t, "postern"))
				cmd.Dir, cmd.Env = dir, []string{"XDG_STATE_HOME=" + t.TempDir(), "SHOP_READER_DSN=" + s.shop.Reader, "SHOP_WRITER_DSN=" + s.shop.Writer, "TRACKER_READ_SECRET=a", "TRACKER_WRITE_SECRET=b"}
				return harness.Run(t, cmd).Succeeded(t)
			}
			// `call` runs the catalog as `dev` does.
			postern("call shop_list_payments order_id=1")

			postern(inGuide(t, `\$ postern (deploy .* --writers )`) + `'caller.subject == "clerk"' --release ` + release)
			postern("check -c prod/catalog/postern.yaml")

			prod := filepath.Join(dir, "prod")
			// With no kubelet, --wait would never end.
			here := strings.NewReplacer("prod/", prod+"/", "postern helm/postern", release+" "+chart, "--wait", "")
			argumentsOf := func(program string) []string {
				return strings.Fields(here.Replace(inGuide(t, "(?m)^"+program+" (.*)")))
			}
			apply := func() { s.kubectl(t, "", argumentsOf("kubectl")...).Succeeded(t) }
			install := argumentsOf("helm")
			apply()
			refusal := s.tryHelm(t, install...).Failed(t)
			for _, want := range []string{"set image.registry", "read.networkPolicy.egress", "pay-read has no value for SHOP_READER_DSN", "pay-write has no value for REDIS_URL"} {
				if !strings.Contains(refusal, want) {
					t.Errorf("with nothing filled in, got no %q in:\n%s", want, refusal)
				}
			}

			edit(t, prod+"/site.yaml", strings.NewReplacer(`{registry: "", tag: ""}`, inGuide(t, `\+image: (.*)`),
				"egress: []", inGuide(t, `\+ +(egress: .*)`)).Replace)
			s.secrets = map[string]map[string]string{}
			for server, want := range c.keys {
				file := prod + "/secrets/" + server + ".yaml"
				edit(t, file, func(text string) string {
					return regexp.MustCompile(`\w+: ""`).ReplaceAllStringFunc(text, func(line string) string {
						key, _, _ := strings.Cut(line, ":")
						return fmt.Sprintf("%s: %q", key, known[key])
					})
				})
				s.secrets[server] = readYAML[struct {
					Data map[string]string `yaml:"stringData"`
				}](t, file).Data
				if got := strings.Join(slices.Sorted(maps.Keys(s.secrets[server])), " "); got != want {
					t.Errorf("the %s server's Secret has %s, want %s", server, got, want)
				}
			}
			apply()
			s.helm(t, install...)

			n, pods := s.runPods(t)
			for server, call := range calls {
				call(t, s, n.client(t, server, nil))
			}
			c.then(t, s, n)
			s.wantSecretsApart(t, pods)
		})
	}
}

func edit(t testing.TB, path string, change func(string) string) {
	t.Helper()
	harness.Must(t, os.WriteFile(path, []byte(change(readFile(t, path))), 0o600))
}
